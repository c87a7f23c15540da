"""Files, processes, ports and locks: what fisherd needs from the operating system."""

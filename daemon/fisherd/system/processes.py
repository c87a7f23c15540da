"""Child processes that end when their parent does, however it ends."""

import os
import subprocess
import sys
import threading


def start(module: str) -> subprocess.Popen[bytes]:
    """Runs one of our modules, with a pipe each way.

    Its own process group keeps Ctrl-C from it. A session of its own would also do that, but the
    kernel shares time evenly between sessions, which would undo a low priority.
    """
    command = [sys.executable, "-P", "-m", module]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, process_group=0)


def exit_when_closed(pipe: int) -> None:
    """For a child: `pipe` is the reading end of one on which its parent sends nothing more."""

    def wait() -> None:
        os.read(pipe, 1)
        os._exit(1)

    threading.Thread(target=wait, daemon=True).start()

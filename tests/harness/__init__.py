"""Real parts for tests and benchmarks: the daemon, servers, and faces to show them."""

import os
import shutil
import socket
import sys
import time
from contextlib import suppress
from pathlib import Path

ROOT = Path(__file__).parents[2]
SHARED = Path(os.environ.get("FISHERD_TEST_DATA", ROOT.parent / "shared/data"))
FISHERD = str(Path(sys.executable).with_name("fisherd"))


def need(available, what):
    """A user's machine may lack it. CI may not."""
    if not available:
        import pytest

        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def program(name):
    path = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")
    need(path, name)
    return path


def shared(path):
    need((SHARED / path).exists(), f"the test data {path}")
    return SHARED / path


def _own_ports():
    """A block of ports below the kernel's own range. Holding its first keeps other runs out."""
    for first in range(12_000, 32_000, 500):
        with suppress(OSError), socket.create_server(("127.0.0.1", first)):
            while True:
                yield from range(first + 1, first + 500)
    raise RuntimeError("every block of ports is taken by another run of the tests")


_ports = _own_ports()


def free_port():
    return next(port for port in _ports if not is_listening(port))


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.05)
    return result

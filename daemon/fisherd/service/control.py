"""The control socket, over which commands reach a running daemon's `Household`."""

import logging
import os
import socket
import socketserver
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from fisherd.errors import ConfigError, FisherdError

if TYPE_CHECKING:
    from fisherd.service.household import Household

log = logging.getLogger(__name__)

SOCKET = "control.sock"
MAX_BYTES = 500_000_000
OPERATIONS = ("enrol", "capture", "correct", "forget", "rename", "people")


@contextmanager
def _address(state: Path) -> Iterator[str]:
    """A socket's path may have only 107 bytes, so it is reached through an open folder."""
    folder = os.open(state, os.O_PATH)
    try:
        yield f"/proc/self/fd/{folder}/{SOCKET}"
    finally:
        os.close(folder)


def perform(household: "Household", operation: str, arguments: list[Any]) -> Any:
    if operation not in OPERATIONS:
        raise FisherdError(f"the daemon does not know {operation!r}; restart it after an upgrade")
    return getattr(household, operation)(*arguments)


def serve(state: Path, household: "Household") -> None:
    class Handler(socketserver.StreamRequestHandler):
        def handle(self) -> None:
            try:
                operation, arguments = msgspec.msgpack.decode(self.rfile.read(MAX_BYTES))
                reply = (0, perform(household, operation, arguments))
            except (FisherdError, OSError) as error:
                reply = (getattr(error, "exit_status", 1), str(error))
            except Exception as error:
                log.exception("A command failed")
                reply = (1, f"the daemon failed ({type(error).__name__}); its log says more")
            self.wfile.write(msgspec.msgpack.encode(reply))

    (state / SOCKET).unlink(missing_ok=True)
    with _address(state) as address:
        server = socketserver.ThreadingUnixStreamServer(address, Handler)
    server.daemon_threads = True
    threading.Thread(target=server.serve_forever, args=[3600], name="control", daemon=True).start()


def ask(state: Path, operation: str, arguments: list[Any]) -> Any:
    """Raises ConnectionRefusedError or FileNotFoundError if no daemon listens."""
    with socket.socket(socket.AF_UNIX) as connection, _address(state) as address:
        connection.connect(address)
        connection.sendall(msgspec.msgpack.encode((operation, arguments)))
        connection.shutdown(socket.SHUT_WR)
        with connection.makefile("rb") as replies:
            reply = replies.read()
    if not reply:
        raise FisherdError("the daemon stopped before it answered; run the command again")
    status, result = msgspec.msgpack.decode(reply)
    if status:
        raise (ConfigError if status == ConfigError.exit_status else FisherdError)(result)
    return result

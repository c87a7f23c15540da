"""The control socket, over which commands reach a running daemon's `Household`."""

import logging
import os
import socket
import socketserver
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from fisherd.config.settings import Settings
from fisherd.errors import ConfigError, FisherdError
from fisherd.system import ports

if TYPE_CHECKING:
    from fisherd.household.operations import Household

log = logging.getLogger(__name__)

SOCKET = "control.sock"
MAX_BYTES = 500_000_000
OPERATIONS = ("enrol", "capture", "correct", "forget", "rename", "people", "address")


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


def _decode(request: bytes) -> tuple[bytes, str, list[Any]]:
    try:
        return msgspec.msgpack.decode(request, type=tuple[bytes, str, list[Any]])
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise ConfigError(f"bad request: {error}") from None


def serve(state: Path, household: "Household") -> None:
    class Handler(socketserver.StreamRequestHandler):
        def handle(self) -> None:
            if not (request := self.rfile.read(MAX_BYTES)):  # from `is_served`
                return
            try:
                people, operation, arguments = _decode(request)
                ours = household.reloader.settings.people
                if people and os.fsdecode(people) != os.path.realpath(ours):
                    raise ConfigError(f"the daemon on this state has its people in {ours}")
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


def ask(settings: Settings, operation: str, arguments: list[Any]) -> Any:
    """Raises ConnectionRefusedError or FileNotFoundError if no daemon listens."""
    people = None if settings.model else settings.named_people
    with socket.socket(socket.AF_UNIX) as connection, _address(settings.state) as address:
        connection.connect(address)
        connection.sendall(
            msgspec.msgpack.encode((os.fsencode(people or ""), operation, arguments))
        )
        connection.shutdown(socket.SHUT_WR)
        with connection.makefile("rb") as replies:
            reply = replies.read()
    if not reply:
        raise FisherdError("the daemon stopped before it answered; run the command again")
    status, result = msgspec.msgpack.decode(reply)
    if status:
        raise (ConfigError if status == ConfigError.exit_status else FisherdError)(result)
    return result


def is_served(state: Path) -> bool:
    with suppress(OSError), _address(state) as address:
        return ports.is_served(address)
    return False

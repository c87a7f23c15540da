"""The open CURVE connections, so that one can be ended as soon as its key is removed."""

import logging
import os
import socket
import time
from contextlib import suppress

import zmq

from fisherd.events.keys import Keys

log = logging.getLogger(__name__)

READ_AGAIN_SECONDS = 1.0  # for a key file that is edited in place


def _key_of(frame: zmq.Frame) -> bytes:
    return str(frame.get("User-Id")).encode()


def _inode(descriptor: int) -> int | None:
    with suppress(OSError):
        return os.fstat(descriptor).st_ino
    return None


class Connections:
    """ZeroMQ asks for a key only as a connection opens, and has no call that ends just one.

    So its socket is shut down from beneath, which leaves other subscribers undisturbed.
    """

    def __init__(self, keys: Keys, address: str) -> None:
        self.faults: list[str] = []
        self._keys, self._address = keys, address
        self._allowed: set[bytes] = set()
        self._files: list[str] | None = None
        self._read_at = 0.0
        self._subscribers: dict[int, tuple[int | None, bytes]] = {}  # inode and key, by descriptor
        self.end_those_removed()

    def end_those_removed(self) -> None:
        """Call it before each message is sent. It costs one listing of a small folder."""
        files, now = self._keys.files(), time.monotonic()
        if files == self._files and now < self._read_at + READ_AGAIN_SECONDS:
            return
        allowed, faults = self._keys.read()
        for fault in set(faults) - set(self.faults):
            log.error("%s", fault)
        self._files, self._read_at = files, now
        self._allowed, self.faults = set(allowed.values()), faults
        for descriptor, (_, key) in list(self._subscribers.items()):
            if key not in self._allowed:
                self._end(descriptor)

    def is_allowed(self, frame: zmq.Frame) -> bool:
        self.end_those_removed()
        return _key_of(frame) in self._allowed

    def note_subscription(self, frame: zmq.Frame) -> None:
        descriptor = int(frame.get(zmq.SRCFD))
        self._subscribers[descriptor] = _inode(descriptor), _key_of(frame)
        if not self.is_allowed(frame) and descriptor in self._subscribers:
            self._end(descriptor)

    def _end(self, descriptor: int) -> None:
        inode, _ = self._subscribers.pop(descriptor)
        with suppress(OSError):
            copy = os.dup(descriptor)
            try:
                # The number may have been given to another file or connection since.
                if _inode(copy) == inode:
                    self._shut_down(copy)
            finally:
                os.close(copy)

    def _shut_down(self, descriptor: int) -> None:
        connection = socket.socket(fileno=descriptor)
        try:
            local = connection.getsockname()
            if self._address.endswith(local if isinstance(local, str) else f":{local[1]}"):
                connection.shutdown(socket.SHUT_RDWR)
                log.warning("A subscriber's key is no longer allowed, so its connection is ended.")
        finally:
            connection.detach()

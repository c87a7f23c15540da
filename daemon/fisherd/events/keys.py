"""CURVE keys: the daemon's own pair, and the public keys of the subscribers that it allows."""

import os
import re
import struct
from contextlib import suppress
from pathlib import Path

import zmq
from zmq.utils import z85

from fisherd.errors import ConfigError
from fisherd.system.atomic import write_whole
from fisherd.system.file_names import printable

LARGEST_FILE = 10_000


def _text(**keys: bytes) -> bytes:
    lines = [f'    {name}-key = "{key.decode()}"\n' for name, key in keys.items()]
    return ("curve\n" + "".join(lines)).encode()


def _read_key(path: Path, kind: str) -> bytes:
    """The `public` or `secret` key in a file. Raises a ValueError that gives the cause."""
    try:
        with open(
            path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)
        ) as file:
            text = file.read(LARGEST_FILE) or b""
    except OSError as error:
        raise ValueError(f"cannot be read: {error.strerror}") from None
    if found := re.search(
        rb"""^\s*%s-key\s*=\s*["']?([^\s"']{40})["']?\s*$""" % kind.encode(), text, re.M
    ):
        with suppress(KeyError, ValueError, struct.error):
            z85.decode(found[1])
            return found[1]
    raise ValueError(f"holds no {kind} key")


class Keys:
    def __init__(self, state: Path) -> None:
        self._folder = state / "keys"
        self._secret = self._folder / "server.key_secret"

    def _path(self, client: str) -> Path:
        if not re.fullmatch(r"[A-Za-z0-9_-]+", client):
            raise ConfigError(f"the key name {client!r} may hold only A-Z, a-z, 0-9, _ and -")
        return self._folder / "allowed" / f"{client}.key"

    def files(self) -> list[str]:
        with suppress(OSError):
            return os.listdir(self._folder / "allowed")
        return []

    def read(self) -> tuple[dict[str, bytes], list[str]]:
        """The allowed keys by name, and what is wrong with each file that gives none."""
        allowed, faults, folder = {}, [], self._folder / "allowed"
        if os.path.lexists(folder) and not os.access(folder, os.R_OK | os.X_OK):
            faults.append(f"the keys in {folder} cannot be read")
        for path in (folder / name for name in sorted(self.files()) if name.endswith(".key")):
            try:
                allowed[path.stem] = _read_key(path, "public")
            except ValueError as error:
                if os.path.lexists(path):  # or it was removed just now
                    faults.append(
                        f"the key file {printable(str(path))} {error}, so it allows nobody"
                    )
        return allowed, faults

    def stored_server(self) -> tuple[bytes, bytes] | None:
        try:
            if not self._secret.exists():
                return None
            return _read_key(self._secret, "public"), _read_key(self._secret, "secret")
        except ValueError as error:
            raise ConfigError(
                f"the daemon's own key file {self._secret} {error}. Put it back from a backup, or "
                "delete it and give every subscriber a new key."
            ) from None

    def server(self) -> tuple[bytes, bytes]:
        if stored := self.stored_server():
            return stored
        (self._folder / "allowed").mkdir(parents=True, exist_ok=True)
        public, secret = zmq.curve_keypair()
        write_whole(self._secret, _text(public=public, secret=secret), 0o600)
        return public, secret

    def add(self, client: str) -> bytes:
        """Allow a new subscriber. Returns its key file, which is not kept here."""
        if self._path(client).exists():
            raise ConfigError(f"the key {client!r} exists; remove it first, or pick another name")
        server, (public, secret) = self.server()[0], zmq.curve_keypair()
        write_whole(self._path(client), _text(public=public))
        return _text(public=public, secret=secret, server=server)

    def remove(self, client: str) -> None:
        if not os.path.lexists(self._path(client)):
            raise ConfigError(f"there is no key {client!r}; `fisherd keys list` shows them")
        self._path(client).unlink()

    def callback(self, domain: str, key: bytes) -> bool:
        """Whether that key is allowed. It is asked at each connection, so keys need no restart."""
        return key in self.read()[0].values()

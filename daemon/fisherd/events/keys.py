"""CURVE keys: the daemon's own pair, and the public keys of the subscribers that it allows."""

import re
from pathlib import Path

import zmq.auth

from fisherd.errors import ConfigError
from fisherd.system.atomic import write_whole


def _text(**keys: bytes) -> bytes:
    lines = [f'    {name}-key = "{key.decode()}"\n' for name, key in keys.items()]
    return ("curve\n" + "".join(lines)).encode()


class Keys:
    def __init__(self, state: Path) -> None:
        self._folder = state / "keys"
        self._secret = self._folder / "server.key_secret"

    def _path(self, client: str) -> Path:
        if not re.fullmatch(r"[A-Za-z0-9_-]+", client):
            raise ConfigError(f"the key name {client!r} may hold only A-Z, a-z, 0-9, _ and -")
        return self._folder / "allowed" / f"{client}.key"

    def allowed(self) -> dict[str, bytes]:
        paths = sorted((self._folder / "allowed").glob("*.key"))
        return {path.stem: zmq.auth.load_certificate(path)[0] for path in paths}

    def server(self) -> tuple[bytes, bytes]:
        if not self._secret.exists():
            (self._folder / "allowed").mkdir(parents=True, exist_ok=True)
            public, secret = zmq.curve_keypair()
            write_whole(self._secret, _text(public=public, secret=secret), 0o600)
        public, stored_secret = zmq.auth.load_certificate(self._secret)
        return public, stored_secret or b""

    def add(self, client: str) -> bytes:
        """Allow a new subscriber. Returns its key file, which is not kept here."""
        if self._path(client).exists():
            raise ConfigError(f"the key {client!r} exists; remove it first, or pick another name")
        server, (public, secret) = self.server()[0], zmq.curve_keypair()
        write_whole(self._path(client), _text(public=public))
        return _text(public=public, secret=secret, server=server)

    def remove(self, client: str) -> None:
        if not self._path(client).exists():
            raise ConfigError(f"there is no key {client!r}; `fisherd keys list` shows them")
        self._path(client).unlink()

    def callback(self, domain: str, key: bytes) -> bool:
        """Whether that key is allowed. It is asked at each connection, so keys need no restart."""
        return key in self.allowed().values()

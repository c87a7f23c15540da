"""The web page's secret, and the link that carries it."""

import secrets
import socket
from contextlib import suppress
from pathlib import Path

from fisherd.system.atomic import write_whole
from fisherd.system.ports import split_address


def web_secret(state: Path) -> str:
    """The stored one, or a new one if that is missing or damaged."""
    path = state / "web.secret"
    with suppress(FileNotFoundError, UnicodeError):
        if secret := path.read_text().strip():
            return secret
    write_whole(path, (secret := secrets.token_urlsafe(24)).encode())
    return secret


def web_link(state: Path, http: str) -> str:
    """The page's address. The secret is in the fragment, which browsers never send."""
    host, port = split_address(http)
    address = f"{socket.gethostname()}:{port}" if host in ("*", "0.0.0.0", "::") else http
    return f"http://{address}/#{web_secret(state)}"

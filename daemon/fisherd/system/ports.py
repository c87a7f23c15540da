"""Plain sockets: taking an address, and asking whether someone else has."""

import socket

from fisherd.errors import FisherdError


def split_address(text: str) -> tuple[str, int]:
    """HOST:PORT, with or without a scheme, as a bare host and a number."""
    host, _, port = text.rpartition("://")[2].rpartition(":")
    return host.strip("[]"), int(port)


def listen_on(address: str, key: str) -> socket.socket:
    """Bind and listen. `key` names the setting that the address came from, for errors."""
    host, port = split_address(address)
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host.strip("*"), port), family=family)
    except OSError as error:
        cause = (error.strerror or "").partition(" (")[0]
        raise FisherdError(
            f"cannot listen on {address}: {cause}. "
            f"Stop what uses it (`ss -ltnp` shows that), or change `{key}`."
        ) from None


def is_served(unix_path: str) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(unix_path) == 0

"""People's names: any script, one spelling, and never a path."""

import re
import unicodedata

from fisherd.errors import ConfigError
from fisherd.storage import is_clutter, printable

LONGEST_NAME = 200  # bytes; a folder's name may have 255


def normal(name: str) -> str:
    """macOS decomposes accents in file names, and nearly everything else composes them."""
    return unicodedata.normalize("NFC", printable(name)).strip()


def checked(name: str) -> str:
    name = normal(name)
    if not name:
        raise ConfigError("the name is empty")
    if len(name.encode()) > LONGEST_NAME:
        raise ConfigError(f"the name is too long: the limit is {LONGEST_NAME} bytes")
    if "/" in name or "\\" in name or any(unicodedata.category(c) == "Cc" for c in name):
        raise ConfigError(f"{name!r} cannot be a name: it holds a slash or a control character")
    if is_clutter(name):
        raise ConfigError(f"{name!r} cannot be a name: its folder would be hidden or temporary")
    return name


def for_terminal(text: str) -> str:
    """Control characters as escapes, so that a name cannot steer the terminal."""
    if text.isprintable():
        return text
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda m: ascii(m[0])[1:-1], printable(text))


def natural_order(text: str) -> list[str | int]:
    """A sort key that puts 2 before 10."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"([0-9]+)", text))]

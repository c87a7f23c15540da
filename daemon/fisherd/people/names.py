"""People's names: any script, one spelling, and never a path."""

import unicodedata

from fisherd.errors import ConfigError
from fisherd.system.file_names import is_clutter, printable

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

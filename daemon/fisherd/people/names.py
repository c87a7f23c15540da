"""People's names: any script, whatever the case, and never a path."""

import re
import unicodedata
from collections.abc import Iterable

from fisherd.errors import ConfigError
from fisherd.system.file_names import is_clutter, printable

LONGEST_NAME = 200  # bytes; a folder's name may have 255
# What other products call the folders that hold nobody in particular.
_PLACEHOLDER = re.compile(
    r"(unknown|unrecogni[sz]ed|stranger|train|training)s?([ _-]?(faces?|people|persons?|images))?"
)


def normal(name: str) -> str:
    """Trim it, and compose its accents, which macOS decomposes in file names."""
    return unicodedata.normalize("NFC", printable(name)).strip()


def key(name: str) -> str:
    """A form for comparing names, which is the same whatever their case."""
    return unicodedata.normalize("NFC", name.casefold())


def best_spelling(spellings: Iterable[str]) -> str:
    """Choose among spellings of one name: `Dan` before `DAN`, and that before `dan`."""
    return min(spellings, key=lambda name: (name.islower() or name.isupper(), name))


def spelling_among(everyone: Iterable[str], name: str) -> str:
    """The name as `everyone` spells it, or as it is if it is new."""
    same = [each for each in everyone if key(each) == key(name)]
    return best_spelling(same) if same and name not in same else name


def is_placeholder(name: str) -> bool:
    return bool(_PLACEHOLDER.fullmatch(key(name)))


def checked(name: str) -> str:
    """Return it in normal form, or raise if it cannot be a name."""
    name = normal(name)
    if not name:
        raise ConfigError("the name is empty")
    if len(name.encode()) > LONGEST_NAME:
        raise ConfigError(f"the name is too long: the limit is {LONGEST_NAME} bytes")
    if "/" in name or "\\" in name or any(unicodedata.category(c) == "Cc" for c in name):
        raise ConfigError(f"{name!r} cannot be a name: it holds a slash or a control character")
    if is_clutter(name):
        raise ConfigError(f"{name!r} cannot be a name: its folder would be hidden or temporary")
    if is_placeholder(name):
        raise ConfigError(f"{name!r} cannot be a name: it stands for nobody in particular")
    return name

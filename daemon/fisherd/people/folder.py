"""Reading the people folder."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from fisherd.errors import PeopleError
from fisherd.media.tree import Found, Tree, Unreadable
from fisherd.people import names

NOBODY = ".nobody"


class Photo(NamedTuple):
    person: str | None  # None for a counter-example
    path: str  # under the people folder
    size: int
    modified_ns: int


def person_of(top: str, *, is_folder: bool) -> str:
    """Whose a top-level entry is: `Ann/`, `Ann.jpg` and `Ann_7.jpg` are all Ann's."""
    if is_folder:
        return names.normal(top)
    stem = os.path.splitext(top)[0]
    return names.normal(re.sub(r"(?<=.)(_[0-9]+| \([0-9]+\))$", "", stem))


def owner_of(path: str) -> str:
    top, slash, _ = path.partition("/")
    return person_of(top, is_folder=bool(slash))


def _files_under(folder: Path) -> Iterator[Found]:
    for entry in Tree(folder, trust_links=True).walk():
        if isinstance(entry, Unreadable):  # a model without someone would call them a stranger
            raise entry.error
        if isinstance(entry, Found):
            yield entry


def scan_people(folder: Path) -> list[Photo]:
    """Every photo in natural order, with the counter-examples last."""
    try:
        photos = []
        for path, status in _files_under(folder):
            if person := owner_of(path):
                photos.append(Photo(person, path, status.st_size, status.st_mtime_ns))
        if (folder / NOBODY).is_dir():
            for path, status in _files_under(folder / NOBODY):
                photos.append(Photo(None, f"{NOBODY}/{path}", status.st_size, status.st_mtime_ns))
    except OSError as error:
        # The path of a subfolder is a name, and this message is logged.
        part = "" if Path(error.filename or "") == folder.resolve() else "a folder in "
        message = f"{part}the people folder {folder} cannot be read: {error.strerror}"
        raise PeopleError(message) from None
    return photos


def identity_of(folder: Path) -> str:
    """Tells an emptied folder from the bare mount point that an unmounted one leaves."""
    status = folder.stat()
    return f"{status.st_dev}:{status.st_ino}"

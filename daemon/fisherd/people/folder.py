"""Reading the people folder."""

import os
import re
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from fisherd.errors import PeopleError
from fisherd.people import names
from fisherd.system.file_names import is_clutter, natural_order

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


def files_under(folder: str | Path, depth: int = 32) -> Iterator[tuple[str, os.stat_result]]:
    """Ordinary files, in natural order, by their paths under `folder`."""
    with os.scandir(folder) as listing:
        entries = sorted(listing, key=lambda entry: natural_order(entry.name))
    for entry in entries:
        if is_clutter(entry.name):
            continue
        try:
            status = entry.stat()
        except FileNotFoundError:  # deleted just now, or a link to nothing
            continue
        if stat.S_ISREG(status.st_mode):
            yield entry.name, status
        elif stat.S_ISDIR(status.st_mode) and depth and not _loops(entry, folder):
            for path, inner in files_under(entry.path, depth - 1):
                yield f"{entry.name}/{path}", inner


def expand(paths: Sequence[str]) -> Iterator[str]:
    for path in paths:
        if os.path.isdir(path):
            yield from (os.path.join(path, inner) for inner, _ in files_under(path))
        else:
            yield path


def _loops(entry: os.DirEntry[str], folder: str | Path) -> bool:
    return entry.is_symlink() and Path(folder).resolve().is_relative_to(Path(entry).resolve())


def scan_people(folder: Path) -> list[Photo]:
    try:
        photos = []
        for path, status in files_under(folder):
            if person := owner_of(path):
                photos.append(Photo(person, path, status.st_size, status.st_mtime_ns))
        if (folder / NOBODY).is_dir():
            for path, status in files_under(folder / NOBODY):
                photos.append(Photo(None, f"{NOBODY}/{path}", status.st_size, status.st_mtime_ns))
    except OSError as error:
        # The path of a subfolder is a name, and this message is logged.
        part = "" if error.filename in (folder, str(folder)) else "a folder in "
        message = f"{part}the people folder {folder} cannot be read: {error.strerror}"
        raise PeopleError(message) from None
    return photos


def identity_of(folder: Path) -> str:
    """Tells an emptied folder from the bare mount point that an unmounted one leaves."""
    status = folder.stat()
    return f"{status.st_dev}:{status.st_ino}"

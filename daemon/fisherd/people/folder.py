"""Reading the people folder."""

import os
import re
from collections.abc import Container, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from fisherd.domain import NOBODY
from fisherd.errors import PeopleError
from fisherd.media.tree import Found, Tree, Unreadable
from fisherd.people import names
from fisherd.system.file_names import is_clutter, printable

CONFIRMED = "confirmed-"  # starts the file name of a photo that the user insisted on
_VISIT_PHOTO = re.compile(rf"(?:{CONFIRMED})?visit-([0-9]+)-([0-9a-f]{{8}})\b")


class Photo(NamedTuple):
    person: str | None  # None for a counter-example
    path: str  # under the people folder
    size: int
    modified_ns: int


class CorrectedVisit(NamedTuple):
    """The visit that a correction's photo came from. The photo is named after it."""

    seq: int
    id: str

    @property
    def stem(self) -> str:
        return f"visit-{self.seq}-{self.id}"


def visit_of(path: str) -> CorrectedVisit | None:
    found = _VISIT_PHOTO.match(os.path.basename(path))
    return found and CorrectedVisit(int(found[1]), found[2])


def person_of(top: str, *, is_folder: bool) -> str:
    """Whose a top-level entry is: `Ann/`, `Ann.jpg` and `Ann_7.jpg` are all Ann's."""
    if is_folder:
        return names.normal(top)
    stem = os.path.splitext(top)[0]
    return names.normal(re.sub(r"(?<=.)(_[0-9]+| \([0-9]+\))$", "", stem))


def owner_of(path: str) -> str:
    top, slash, _ = path.partition("/")
    return person_of(top, is_folder=bool(slash))


def denied_name(path: str) -> str | None:
    """Who a counter-example is not: Gus for `.nobody/Gus/1.jpg`. None means everyone."""
    _, *folders, _ = path.split("/")
    return names.normal(folders[0]) if folders else None


def is_confirmed(path: str) -> bool:
    return "/" in path and path.rpartition("/")[2].startswith(CONFIRMED)


def owners_in(folder: Path) -> dict[Path, str]:
    """Each top-level file and folder, and whose it is. macOS's `._` companions count too."""
    return {
        entry: person_of(name, is_folder=entry.is_dir() or (folder / name).is_dir())
        for entry in (sorted(folder.iterdir()) if folder.is_dir() else ())
        if not is_clutter(name := entry.name.removeprefix("._") or ".")
    }


def without_photos(folder: Path, with_photos: Iterable[str]) -> list[str]:
    """The names of those who have a folder and no photo."""
    known = set(map(names.key, with_photos))
    owners = (owner for entry, owner in owners_in(folder).items() if owner and entry.is_dir())
    return list({key: o for o in owners if (key := names.key(o)) not in known}.values())


def _files_under(folder: Path) -> Iterator[tuple[str, os.stat_result]]:
    for entry in Tree(folder, trust_links=True).walk():
        if isinstance(entry, Unreadable):  # a model without someone would call them a stranger
            raise entry.error
        if isinstance(entry, Found):
            yield entry


def scan_people(folder: Path, *, may_name: bool = False) -> list[Photo]:
    """Every photo in natural order, with the counter-examples last.

    An error says which subfolder is at fault only with `may_name`, since most errors are logged.
    """
    try:
        photos = []
        for path, status in _files_under(folder):
            if person := owner_of(path):
                photos.append(Photo(person, path, status.st_size, status.st_mtime_ns))
        if (folder / NOBODY).is_dir():
            for path, status in _files_under(folder / NOBODY):
                photos.append(Photo(None, f"{NOBODY}/{path}", status.st_size, status.st_mtime_ns))
    except OSError as error:
        at = Path(printable(error.filename or ""))
        part = "" if at == folder.resolve() else f"{at.name if may_name else 'a folder'} in "
        message = f"{part}the people folder {folder} cannot be read: {error.strerror}"
        raise PeopleError(message) from None
    return photos


def real_paths(folder: Path, shown: Container[str]) -> list[str]:
    """The photos whose `printable` paths a user gave. Any other path is not ours to touch."""
    return [photo.path for photo in scan_people(folder) if printable(photo.path) in shown]


def identity_of(folder: Path) -> str:
    """Its device and inode, which tell an emptied folder from a bare mount point."""
    status = folder.stat()
    return f"{status.st_dev}:{status.st_ino}"

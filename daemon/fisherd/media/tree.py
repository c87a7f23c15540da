"""The one walk of a folder's tree, with its rule for links, clutter and errors."""

import errno
import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from fisherd.errors import MediaError
from fisherd.media.plain_files import open_plain_file
from fisherd.system.file_names import is_clutter, natural_order

DEEPEST = 100


class Found(NamedTuple):
    """An ordinary file."""

    path: str
    status: os.stat_result


class Unreadable(NamedTuple):
    """A subfolder that could not be listed, or a file that could not be looked at."""

    path: str
    error: OSError


class Unfollowed(NamedTuple):
    """A link that the walk passed over."""

    path: str


class Tree:
    """The files under `root`, by their relative paths, without clutter or the folders in `skip`.

    Others may write into a tree, so a link counts only if it leads to a hidden file within it: any
    other file there is found under its own name. With `trust_links`, for a tree that its owner
    arranges, every link counts unless it makes a loop.
    """

    def __init__(
        self, root: str | Path, skip: Iterable[Path] = (), *, trust_links: bool = False
    ) -> None:
        self.root, self._trust_links = os.path.realpath(root), trust_links
        self._prefix = os.path.join(self.root, "")
        self._skip = tuple(path + "/" for path in map(os.path.realpath, skip) if self._holds(path))

    def _holds(self, full: str) -> bool:
        return full.startswith(self._prefix)

    def relative(self, path: str | bytes) -> str | None:
        """The path under the root, or None if it is no part of the tree."""
        full = os.fsdecode(path)
        if not self._holds(full) or (full + "/").startswith(self._skip):
            return None
        relative = full.removeprefix(self._prefix)
        return None if any(map(is_clutter, relative.split("/"))) else relative

    def _status(self, path: str) -> os.stat_result:
        """The status of a link's target if the link is followed, and otherwise the path's own."""
        full = self._prefix + path
        own = os.lstat(full)
        if not stat.S_ISLNK(own.st_mode):
            return own
        real = os.path.realpath(full)
        if not (self._trust_links or self._holds(real)):
            return own
        try:
            target = os.stat(full)
        except OSError as error:
            if error.errno != errno.ELOOP:
                raise
            return own
        if stat.S_ISDIR(target.st_mode):
            entered = (Path(self.root, parent).resolve() for parent in Path(path).parents)
            if not self._trust_links or any(each.is_relative_to(real) for each in entered):
                return own
        elif not self._trust_links and (self.relative(real) or real.startswith(self._skip)):
            return own
        return target

    def status_of(self, path: str) -> os.stat_result | None:
        """The file's status, or None if the walk would not find it."""
        with suppress(OSError):
            status = self._status(path)
            return status if stat.S_ISREG(status.st_mode) else None
        return None

    def open(self, path: str) -> BinaryIO:
        real = os.path.realpath(self._prefix + path)
        if not (self._trust_links or self._holds(real)):
            raise MediaError("a link that leads out of the folder")
        return open_plain_file(real, follow_links=False)

    def walk(self, *, in_order: bool = True) -> Iterator[Found | Unreadable | Unfollowed]:
        """Yield the entries. Only a root that cannot be listed raises.

        They come in natural order, which takes memory for all the names in a folder, or in any.
        """
        return self._walk("", in_order)

    def _names(self, folder: str) -> Iterator[str]:
        with os.scandir(self._prefix + folder) as entries:
            yield from (entry.name for entry in entries if not is_clutter(entry.name))

    def _walk(self, folder: str, in_order: bool) -> Iterator[Found | Unreadable | Unfollowed]:
        names = self._names(folder)
        for name in sorted(names, key=natural_order) if in_order else names:
            path = folder + name
            try:
                status = self._status(path)
                if stat.S_ISREG(status.st_mode):
                    yield Found(path, status)
                elif stat.S_ISLNK(status.st_mode):
                    yield Unfollowed(path)
                elif stat.S_ISDIR(status.st_mode) and f"{self._prefix}{path}/" not in self._skip:
                    if path.count("/") >= DEEPEST:
                        raise OSError(0, f"it lies more than {DEEPEST} folders deep")
                    yield from self._walk(path + "/", in_order)
            except FileNotFoundError:  # deleted just now, or a link to nothing
                continue
            except OSError as error:
                yield Unreadable(path, error)


def entries_under(
    folder: str, skip: Iterable[Path] = (), *, trust_links: bool = False, in_order: bool = True
) -> Iterator[Found | Unreadable | Unfollowed]:
    """A tree's entries, by paths that begin with `folder`. Nothing raises."""
    prefix = os.path.join(folder, "")
    try:
        for entry in Tree(folder, skip, trust_links=trust_links).walk(in_order=in_order):
            yield entry._replace(path=prefix + entry.path)
    except OSError as error:
        yield Unreadable(folder, error)


def entries_in(
    paths: Iterable[str], *, trust_links: bool = False
) -> Iterator[str | Unreadable | Unfollowed]:
    """The paths that a user gave, with each folder among them replaced by what it holds."""
    for path in paths:
        if not os.path.isdir(path):
            yield path
            continue
        for entry in entries_under(path, trust_links=trust_links):
            yield entry.path if isinstance(entry, Found) else entry

"""The files that a run has to read. They are listed on disk, so any number fit in memory."""

import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from fisherd.errors import FisherdError
from fisherd.media.tree import Found, Unfollowed, Unreadable, entries_under
from fisherd.system.file_names import is_named_like_a_video, natural_order

# Work is guessed in bytes of JPEG. It only portions out the files, and gives the time left.
WORK_FOR_ANY_FILE = 50_000
WORK_FOR_A_BYTE_OF_VIDEO = 10
LARGEST_CHUNK = 32_000_000  # about half a second, beside which a Ray task's own cost is small


class Entry(NamedTuple):
    path: str
    size: int
    error: str | None = None  # why it could not even be looked at

    @property
    def work(self) -> int:
        is_video = is_named_like_a_video(self.path)
        return WORK_FOR_ANY_FILE + self.size * (WORK_FOR_A_BYTE_OF_VIDEO if is_video else 1)


Chunk = list[Entry]


def work_of(chunk: Chunk) -> int:
    return sum(entry.work for entry in chunk)


def _name_order(name: str) -> bytes:
    parts = (
        b"%03d%d" % (len(str(part)), part) if isinstance(part, int) else os.fsencode(part) + b"\1"
        for part in natural_order(name)
    )
    return b"".join(parts) + b"\0" + os.fsencode(name) + b"\0"


_folder_name_order = lru_cache(256)(_name_order)


@lru_cache(256)
def _folder_order(folder: str) -> bytes:
    return b"".join(map(_folder_name_order, folder.split("/")))


def walk_order(path: str) -> bytes:
    """A key by which SQLite sorts paths as an ordered walk of their tree would find them."""
    folder, _, name = path.rpartition("/")
    return _folder_order(folder) + _name_order(name)


def _entries_of(path: str, skip: Sequence[Path]) -> Iterable[Found | Unreadable | Unfollowed]:
    if os.path.isdir(path):
        return entries_under(path, skip, in_order=False)
    try:
        return [Found(path, os.stat(path))]
    except OSError as error:
        return [Unreadable(path, error)]


class Listing:
    """A file may have a key. Of several that have the same, only the first is listed."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._db, self._arguments = database, 0
        self._db.execute("PRAGMA journal_mode = OFF")
        self._db.execute(
            "CREATE TABLE files (key UNIQUE, argument, place, path, size, error, work, changed)"
        )

    def add(
        self,
        path: str,
        key_of: Callable[[str], str | None],
        is_wanted: Callable[[Found | Unreadable | Unfollowed], bool],
        skip: Sequence[Path] = (),
    ) -> None:
        """List a file, or all that a folder holds outside the folders in `skip`."""

        def rows() -> Iterator[tuple[object, ...]]:
            for found in filter(is_wanted, _entries_of(path, skip)):
                if isinstance(found, Found):
                    entry = Entry(found.path, found.status.st_size)
                    # A copy may have any modification time, and `chmod` moves the other one.
                    changed = min(found.status.st_mtime, found.status.st_ctime)
                elif isinstance(found, Unreadable):
                    entry, changed = Entry(found.path, 0, found.error.strerror), 0.0
                else:
                    continue
                place = key_of(entry.path), self._arguments, walk_order(entry.path)
                yield *place, os.fsencode(entry.path), entry.size, entry.error, entry.work, changed

        self._arguments += 1
        self._db.executemany("INSERT OR IGNORE INTO files VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows())

    def changed_at(self, key: str) -> float | None:
        """When the file was last written, or None if it is not listed."""
        row = self._db.execute("SELECT changed FROM files WHERE key = ?", (key,)).fetchone()
        return row[0] if row else None

    def remove(self, key: str) -> None:
        self._db.execute("DELETE FROM files WHERE key = ?", (key,))

    def totals(self) -> tuple[int, int]:
        """The number of files, and their work."""
        files, work = self._db.execute("SELECT count(*), total(work) FROM files").fetchone()
        return files, int(work)

    def chunks(self, cores: Callable[[], int]) -> Iterator[Chunk]:
        """The files in order. Chunks shrink towards the end, so that the cores finish together."""
        left, room, chunk = self.totals()[1], 0, Chunk()
        query = "SELECT path, size, error, work FROM files ORDER BY argument, place"
        for path, size, error, work in self._db.execute(query):
            if work > room:
                if chunk:
                    yield chunk
                chunk, room = [], min(LARGEST_CHUNK, left // (4 * cores()))
            chunk.append(Entry(os.fsdecode(path), size, error))
            left, room = left - work, room - work
        if chunk:
            yield chunk


@contextmanager
def temporary_listing() -> Iterator[Listing]:
    """Its file has no name, so nothing is left of it however the process ends."""
    try:
        with closing(sqlite3.connect("")) as database:
            yield Listing(database)
    except sqlite3.OperationalError as error:
        raise FisherdError(
            f"the list of files cannot be kept in the temporary folder: {error}. "
            "Set TMPDIR to a folder with 1 GB free for each million files"
        ) from None

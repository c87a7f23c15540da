"""The SQLite journal: recent events, and which watched files are done."""

import os
import secrets
import shutil
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from fisherd import protocol
from fisherd.errors import FisherdError
from fisherd.protocol import Event

FORMAT = 1
CHECKPOINT_PAGES = 1000  # SQLite's default
_SUFFIXES = ("", "-wal", "-shm")
_SCHEMA = f"""
BEGIN;
CREATE TABLE head (epoch TEXT NOT NULL, seq INTEGER NOT NULL);
CREATE TABLE events (
    seq INTEGER PRIMARY KEY, epoch TEXT, run INTEGER, sent REAL, taken REAL, type TEXT, body BLOB
);
CREATE INDEX sightings ON events (taken) WHERE type IN ('identity', 'left');
CREATE INDEX corrections ON events (seq) WHERE type = 'corrected';
CREATE TABLE marks (source TEXT, key BLOB, mark TEXT, PRIMARY KEY (source, key)) WITHOUT ROWID;
INSERT INTO head VALUES (lower(hex(randomblob(4))), 0);
PRAGMA user_version = {FORMAT};
COMMIT;
"""

Marks = Mapping[tuple[str, bytes], str | None]  # None removes a mark


def new_epoch() -> str:
    return secrets.token_hex(4)


def is_damage(error: sqlite3.Error) -> bool:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def check_format(database: sqlite3.Connection, path: Path) -> int:
    version: int = database.execute("PRAGMA user_version").fetchone()[0]
    if version > FORMAT:
        raise FisherdError(
            f"{path} has format {version}, and this fisherd reads up to {FORMAT}. Upgrade fisherd."
        )
    return version


def set_aside(path: Path) -> None:
    """Keep a damaged journal for salvage, and free its place."""
    for suffix in _SUFFIXES:
        if (part := Path(f"{path}{suffix}")).exists():
            part.replace(f"{path}.damaged{suffix}")


def side_path(path: Path) -> Path:
    """Where events are journalled while the journal at `path` is being rewritten."""
    return Path(f"{path}.side")


def delete(path: Path) -> None:
    for suffix in _SUFFIXES:
        Path(f"{path}{suffix}").unlink(missing_ok=True)


def _check_writable(path: Path) -> None:
    """Raise if the journal is read-only, and repair the mode of its companion files.

    SQLite gives them the mode that the journal had when they were made.
    """
    for part in (Path(f"{path}{suffix}") for suffix in _SUFFIXES):
        if part != path and not os.access(part, os.W_OK):
            with suppress(OSError):
                shutil.copymode(path, part)
        if part.exists() and not os.access(part, os.R_OK | os.W_OK):
            raise sqlite3.OperationalError(f"{part} is read-only")


def connect(path: Path) -> sqlite3.Connection:
    """Open it for writing, so that a commit is on the disk and what is deleted is overwritten."""
    _check_writable(path)
    database = sqlite3.connect(path, timeout=1, check_same_thread=False)
    try:
        check_format(database, path)
        for pragma in ("journal_mode = WAL", "synchronous = FULL", "secure_delete = ON"):
            database.execute(f"PRAGMA {pragma}")
        database.execute("PRAGMA journal_size_limit = 4000000")
    except BaseException:
        database.close()
        raise
    return database


class Journal:
    def __init__(self, path: Path) -> None:
        self._path = path
        path.touch(0o660)  # SQLite would make it read-only for the group
        self._db, self._closed = connect(path), threading.Event()
        self._checkpointer: threading.Thread | None = None
        try:
            if not check_format(self._db, path):
                self._db.executescript(_SCHEMA)
            self.epoch, self.seq = self._db.execute("SELECT epoch, seq FROM head").fetchone()
        except BaseException:
            self._db.close()
            raise

    def close(self) -> None:
        self._closed.set()
        self._db.close()

    def append(self, events: list[Event], marks: Marks, run: int, epoch: str, seq: int) -> None:
        """Commit the events and marks together. Track numbers are unique within a `run`."""
        rows = [
            (
                event.seq,
                event.epoch,
                run,
                protocol.seconds_of(event.time),
                protocol.seconds_of(protocol.taken_at(event)),
                protocol.type_of(event),
                protocol.encode(event),
            )
            for event in events
        ]
        self._write(rows, marks, epoch, seq)

    def _write(self, rows: Iterable[Any], marks: Marks, epoch: str, seq: int) -> None:
        if self._checkpointer and not self._checkpointer.is_alive():
            self._checkpointer = None
            self._db.execute(f"PRAGMA wal_autocheckpoint = {CHECKPOINT_PAGES}")
        with self._db:
            self._db.executemany("INSERT OR REPLACE INTO events VALUES (?, ?, ?, ?, ?, ?, ?)", rows)
            for key, mark in marks.items():
                if mark is not None:
                    self._db.execute("INSERT OR REPLACE INTO marks VALUES (?, ?, ?)", (*key, mark))
                else:
                    self._db.execute("DELETE FROM marks WHERE source = ? AND key = ?", key)
            self._db.execute("UPDATE head SET epoch = ?, seq = ?", (epoch, seq))

    def _newest(self) -> int:
        return int(self._db.execute("SELECT seq FROM head").fetchone()[0])

    def absorb_side_journal(self) -> None:
        """Copy in the side journal's events and marks, then delete it.

        An empty mark there removes the mark here.
        """
        if not (path := side_path(self._path)).exists():
            return
        try:
            with closing(Journal(path)) as side:
                rows = side._db.execute("SELECT * FROM events").fetchall()
                found = side._db.execute("SELECT source, key, nullif(mark, '') FROM marks")
                marks, epoch, seq = {row[:2]: row[2] for row in found}, side.epoch, side.seq
        except sqlite3.Error as error:
            if not is_damage(error):
                raise
            # Its events are lost, which clients must see.
            rows, marks, epoch, seq = [], {}, new_epoch(), self._newest()
        if seq and seq >= self._newest():  # or it is one whose deletion a power cut undid
            self._write(rows, marks, epoch, seq)
            self.epoch, self.seq = epoch, seq
        delete(path)

    def checkpoint_in_background(self) -> None:
        """Copy a long write-ahead log into the file, on another thread, once its reader lets go.

        Otherwise the next commit would copy all of it, and hold up events.
        """

        def copy() -> None:
            with suppress(sqlite3.Error), closing(connect(self._path)) as database:
                while not self._closed.wait(1):
                    busy, pages, copied = database.execute("PRAGMA wal_checkpoint").fetchone()
                    if not busy and pages - copied < CHECKPOINT_PAGES:
                        return

        if self._checkpointer is None or not self._checkpointer.is_alive():
            self._db.execute("PRAGMA wal_autocheckpoint = 0")
            self._checkpointer = threading.Thread(target=copy, name="checkpoint", daemon=True)
            self._checkpointer.start()

    def marks(self, source: str) -> dict[bytes, str]:
        return dict(self._db.execute("SELECT key, mark FROM marks WHERE source = ?", (source,)))

    def after(self, seq: int, epoch: str, limit: int) -> list[tuple[int, bytes]]:
        query = "SELECT seq, body FROM events WHERE seq > ? AND epoch = ? ORDER BY seq LIMIT ?"
        return self._db.execute(query, (seq, epoch, limit)).fetchall()

    def used_bytes(self) -> int:
        pages, free, size = (
            int(self._db.execute(f"PRAGMA {name}").fetchone()[0])
            for name in ("page_count", "freelist_count", "page_size")
        )
        return (pages - free) * size

    def prune(self, oldest: float, max_bytes: int) -> bool:
        """Drop a slice of the oldest events. True if there may be more to drop."""
        too_big = self.used_bytes() > max_bytes
        oldest_slice = "SELECT seq FROM events ORDER BY seq LIMIT 500"
        with self._db:
            query = f"DELETE FROM events WHERE seq IN ({oldest_slice}) AND (? OR sent < ?)"
            return self._db.execute(query, (too_big, oldest)).rowcount == 500


@contextmanager
def reading(path: Path) -> Iterator[sqlite3.Connection]:
    """Open a read-only connection, which holds up no writer."""
    if not path.exists():
        raise FisherdError(f"there is no journal at {path}; give the daemon's --config or --state")
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as database:
            check_format(database, path)
            yield database
    except sqlite3.Error as error:
        raise FisherdError(f"the journal {path} cannot be read: {error}") from None


def time_of_sighting(path: Path, seq: int) -> float | None:
    """When the `identity` or `left` event with that `seq` happened, if there is one."""
    with reading(path) as database:
        query = "SELECT taken FROM events WHERE seq = ? AND type IN ('identity', 'left')"
        return next((float(taken) for (taken,) in database.execute(query, [seq])), None)


def read_sightings(path: Path, start: float, end: float) -> Iterator[tuple[int, float, bytes]]:
    """Yield run, time taken and body of the sightings in that time, then of all corrections."""
    with reading(path) as database:
        yield from database.execute(
            "SELECT run, taken, body FROM events WHERE seq IN (SELECT seq FROM events "
            "INDEXED BY sightings WHERE type IN ('identity', 'left') "
            "AND taken BETWEEN ? AND ?) ORDER BY seq",
            (start, end),
        )
        yield from database.execute(
            "SELECT run, taken, body FROM events WHERE type = 'corrected' ORDER BY seq"
        )


def read_marks(path: Path, source: str) -> dict[bytes, str]:
    """A source's marks, from a journal that cannot be opened to write, as on a full disk."""
    mode = "mode=rw" if Path(f"{path}-wal").exists() else "immutable=1"  # so it makes no file
    with closing(sqlite3.connect(f"{path.absolute().as_uri()}?{mode}", 1, uri=True)) as database:
        database.execute("PRAGMA locking_mode = EXCLUSIVE")  # which needs no index file for the log
        return dict(database.execute("SELECT key, mark FROM marks WHERE source = ?", (source,)))

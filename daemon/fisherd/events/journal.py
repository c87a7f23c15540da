"""Opening and writing the SQLite journal, which holds recent events and marks.

A mark is a source's note on a key, such as that a watched file is done.
"""

import os
import re
import secrets
import shutil
import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from itertools import islice, takewhile
from pathlib import Path
from typing import Any

from fisherd.errors import FisherdError
from fisherd.events.ageing import EARLIEST, RunningClock
from fisherd.events.journal_format import INTO_EVENTS, check_format, is_sound, row_of, upgrade
from fisherd.protocol import Event

PRUNED_AT_ONCE = 500
SPANS = "spans"  # the source of the marks that hold visits' lengths
CHECKPOINT_PAGES = 1000  # SQLite's default
UNCLAIMED = "unclaimed"  # the source of restored marks whose folder's new path was not known
_SPAN = re.compile(r"([0-9]+\.[0-9]+) ([0-9]+\.[0-9]+)")
_SUFFIXES = ("", "-wal", "-shm")

Marks = Mapping[tuple[str, bytes], str | None]  # None removes a mark


class DamagedJournalError(FisherdError):
    pass


def new_epoch() -> str:
    return secrets.token_hex(4)


def span_mark(seq: int, span: tuple[float, float] | None) -> Marks:
    """The mark for how many seconds a visit lasted before and after its first event."""
    text = span and " ".join(f"{max(seconds, 0):.3f}" for seconds in span)
    return {(SPANS, seq.to_bytes(8)): text}


def span_in(mark: object) -> tuple[float, float] | None:
    """What `span_mark` stored, or None if the mark is damaged."""
    found = _SPAN.fullmatch(mark) if isinstance(mark, str) else None
    return (float(found[1]), float(found[2])) if found else None


def is_mark(source: object, key: object, mark: object) -> bool:
    if not (isinstance(source, str) and isinstance(key, bytes) and isinstance(mark, str)):
        return False
    return source != SPANS or not mark or bool(span_in(mark))


def repair_request(path: Path) -> Path:
    """The file that asks the state's lock holder for a repair, and keeps new writers out."""
    return Path(f"{path}.repair")


def request_repair(path: Path) -> None:
    with suppress(OSError):
        repair_request(path).touch()


def is_damage(error: sqlite3.Error) -> bool:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def set_aside(path: Path) -> None:
    """Keep a damaged journal under another name, and free its place."""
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
        if repair_request(path).exists():
            raise sqlite3.OperationalError("it is damaged, and is being repaired")
        path.touch(0o660)  # SQLite would make it read-only for the group
        self._db, self._closed = connect(path), threading.Event()
        self._checkpointer: threading.Thread | None = None
        try:
            upgrade(self._db, path)
            head = self._db.execute("SELECT epoch, seq, clock FROM head").fetchone()
            self.epoch, self.seq, clock = head
            self._clock = RunningClock(clock) if clock else self._new_clock()
        except BaseException:
            self._db.close()
            raise

    def _new_clock(self) -> RunningClock:
        query = "SELECT sent FROM events WHERE sent >= ? ORDER BY seq DESC LIMIT 1"
        newest = self._db.execute(query, [EARLIEST]).fetchone()
        return RunningClock.starting_after(newest and newest[0])

    def close(self) -> None:
        self._closed.set()
        self._db.close()

    def append(self, events: list[Event], marks: Marks, run: int, epoch: str, seq: int) -> None:
        """Commit the events and marks together. Track numbers are unique within a `run`."""
        now = self._clock.now()
        self._write([row_of(event, run, now) for event in events], marks, epoch, seq)

    def _write(self, rows: Iterable[Any], marks: Marks, epoch: str, seq: int) -> None:
        if self._checkpointer and not self._checkpointer.is_alive():
            self._checkpointer = None
            self._db.execute(f"PRAGMA wal_autocheckpoint = {CHECKPOINT_PAGES}")
        with self._db:
            self._db.executemany(f"INSERT OR REPLACE {INTO_EVENTS}", rows)
            for key, mark in marks.items():
                if mark is not None:
                    self._db.execute("INSERT OR REPLACE INTO marks VALUES (?, ?, ?)", (*key, mark))
                else:
                    self._db.execute("DELETE FROM marks WHERE source = ? AND key = ?", key)
            head = epoch, seq, self._clock.saved()
            self._db.execute("UPDATE head SET epoch = ?, seq = ?, clock = ?", head)

    def _newest(self) -> int:
        return int(self._db.execute("SELECT seq FROM head").fetchone()[0])

    def absorb_side_journal(self) -> None:
        """Copy in the side journal's events, marks and losses, then delete it.

        An empty mark there removes the mark here.
        """
        if not (path := side_path(self._path)).exists():
            return
        try:
            with closing(Journal(path)) as side:
                query = "SELECT seq, epoch, run, ?, taken, type, body, checksum FROM events"
                rows = side._db.execute(query, [self._clock.now()]).fetchall()
                found = side._db.execute("SELECT source, key, nullif(mark, '') FROM marks")
                marks, epoch, seq = {row[:2]: row[2] for row in found}, side.epoch, side.seq
                losses = side._db.execute("SELECT * FROM losses").fetchall()
        except sqlite3.Error as error:
            if not is_damage(error):
                raise
            # Its events are lost, which clients must see.
            rows, losses, marks, epoch, seq = [], [], {}, new_epoch(), self._newest()
        if seq and seq >= self._newest():  # or it is one whose deletion a power cut undid
            self._db.executemany("INSERT OR REPLACE INTO losses VALUES (?, ?, ?, ?)", losses)
            self._write(rows, marks, epoch, seq)  # which commits those too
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
        """A source's marks. One that has none takes those that a restore could not place."""
        query = "SELECT key, mark FROM marks WHERE source = ?"
        if own := dict(self._db.execute(query, [source])):
            return own
        if unclaimed := dict(self._db.execute(query, [UNCLAIMED])):
            with self._db:
                rows = ((source, *row) for row in unclaimed.items())
                self._db.executemany("INSERT INTO marks VALUES (?, ?, ?)", rows)
        return unclaimed

    def after(self, seq: int, epoch: str, limit: int) -> list[tuple[int, bytes]]:
        def sound(rows: Iterable[tuple[int, bytes, int | None]]) -> Iterator[tuple[int, bytes]]:
            for number, body, checksum in rows:
                if is_sound(body, checksum):
                    yield number, body
                else:
                    request_repair(self._path)

        query = "SELECT seq, body, checksum FROM events WHERE seq > ? AND epoch = ? ORDER BY seq"
        with closing(self._db.execute(query, (seq, epoch))) as rows:
            return list(islice(sound(rows), limit))

    def used_bytes(self) -> int:
        pages, free, size = (
            int(self._db.execute(f"PRAGMA {name}").fetchone()[0])
            for name in ("page_count", "freelist_count", "page_size")
        )
        return (pages - free) * size

    def _last_to_prune(self, keep_seconds: float, max_bytes: int) -> int:
        if self.used_bytes() > max_bytes:
            return self._newest()
        # Format 1 has wall times. Events with an impossible one go when those after them do.
        query = "SELECT seq, sent FROM events WHERE sent BETWEEN ? AND ? ORDER BY seq LIMIT ?"
        rows = self._db.execute(query, (EARLIEST, self._clock.now(), PRUNED_AT_ONCE)).fetchall()
        oldest = self._clock.ago(keep_seconds)
        return max((seq for seq, _ in takewhile(lambda row: row[1] < oldest, rows)), default=0)

    def prune(self, keep_seconds: float, max_bytes: int) -> bool:
        """Drop a slice of the oldest events. True if there may be more to drop."""
        self._clock.compare_with_wall()
        query = "SELECT max(seq) FROM (SELECT seq FROM events WHERE seq <= ? ORDER BY seq LIMIT ?)"
        limits = self._last_to_prune(keep_seconds, max_bytes), PRUNED_AT_ONCE
        if (last := self._db.execute(query, limits).fetchone()[0]) is None:
            return False
        with self._db:
            query = "DELETE FROM marks WHERE source = ? AND key <= ?"
            self._db.execute(query, (SPANS, last.to_bytes(8)))
            self._db.execute("DELETE FROM losses WHERE last <= ?", [last])
            self._db.execute(
                "UPDATE head SET expired_seq = ?1, expired_at = (SELECT max(at) FROM ("
                "SELECT taken AS at FROM events WHERE seq <= ?1 UNION ALL "
                "SELECT expired_at FROM head) WHERE at <= ?2)",
                (last, time.time()),
            )
            dropped = self._db.execute("DELETE FROM events WHERE seq <= ?", [last]).rowcount
        return dropped == PRUNED_AT_ONCE


@contextmanager
def reading(path: Path) -> Iterator[sqlite3.Connection]:
    """Open a read-only connection, which holds up no writer."""
    if not path.exists():
        raise FisherdError(f"there is no journal at {path}; give the daemon's --config or --state")
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as database:
            check_format(database, path)
            yield database
    except (sqlite3.Error, UnicodeError) as error:
        # Our queries are right, so a plain SQL error means that the schema is damaged.
        code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) & 0xFF
        if code not in (sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            raise FisherdError(f"the journal {path} cannot be read: {error}") from None
        request_repair(path)
        # Not SQLite's message, which may quote an event.
        raise DamagedJournalError(f"the journal {path} is damaged") from None


def read_marks(path: Path, source: str) -> dict[bytes, str]:
    """A source's marks, from a journal that cannot be opened to write, as on a full disk."""
    mode = "mode=rw" if Path(f"{path}-wal").exists() else "immutable=1"  # so it makes no file
    with closing(
        sqlite3.connect(f"{path.absolute().as_uri()}?{mode}", timeout=1, uri=True)
    ) as database:
        database.execute("PRAGMA locking_mode = EXCLUSIVE")  # which needs no index file for the log
        return dict(database.execute("SELECT key, mark FROM marks WHERE source = ?", (source,)))

"""The SQLite journal: recent events, and which watched files are done."""

import re
import secrets
import sqlite3
import time
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import closing
from pathlib import Path

import msgspec

from fisherd import protocol
from fisherd.errors import FisherdError
from fisherd.protocol import Event

FORMAT = 1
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
    for suffix in ("", "-wal", "-shm"):
        if (part := Path(f"{path}{suffix}")).exists():
            part.replace(f"{path}.damaged{suffix}")


def _without_name(path: str, name: str, others: Collection[str]) -> str:
    """`Ann` goes from `Ann_7.jpg`, but not from `Annual.jpg`, nor from `Ann Lee` in `others`."""

    def as_word(text: str) -> str:  # many other scripts have no spaces between words
        return rf"(?<![^\W\d_]){re.escape(text)}(?![^\W\d_])" if text.isascii() else re.escape(text)

    longer = [other for other in others if name.lower() in other.lower() != name.lower()]
    pattern = "|".join([*map(as_word, longer), f"({as_word(name)})"])
    composed = unicodedata.normalize("NFC", path)
    erased = re.sub(pattern, lambda found: "_" if found[1] else found[0], composed, flags=re.I)
    return path if erased == composed else erased


def renamed(event: Event, name: str, new_name: str | None, others: Collection[str] = ()) -> Event:
    """With no new name, the old one also leaves the event's file path."""
    changes: dict[str, str | None] = {}
    if getattr(event, "name", None) == name:
        changes["name"] = new_name
    file = getattr(event, "file", None)
    if file and new_name is None and (erased := _without_name(file, name, others)) != file:
        changes["file"] = erased
    return msgspec.structs.replace(event, **changes) if changes else event


class Journal:
    def __init__(self, path: Path) -> None:
        self._path = path
        path.touch(0o660)  # SQLite would make it read-only for the group
        self._db = sqlite3.connect(path, timeout=1, check_same_thread=False)
        try:
            version = check_format(self._db, path)
            for pragma in ("journal_mode = WAL", "synchronous = FULL", "secure_delete = ON"):
                self._db.execute(f"PRAGMA {pragma}")
            self._db.execute("PRAGMA journal_size_limit = 4000000")
            if not version:
                self._db.executescript(_SCHEMA)
            self.epoch, self.seq = self._db.execute("SELECT epoch, seq FROM head").fetchone()
        except BaseException:
            self._db.close()
            raise

    def close(self) -> None:
        self._db.close()

    def append(self, events: list[Event], marks: Marks, run: int, epoch: str, seq: int) -> None:
        """All of it or none. Track numbers are unique within a `run` of the daemon."""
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
        with self._db:
            self._db.executemany("INSERT OR REPLACE INTO events VALUES (?, ?, ?, ?, ?, ?, ?)", rows)
            for key, mark in marks.items():
                if mark:
                    self._db.execute("INSERT OR REPLACE INTO marks VALUES (?, ?, ?)", (*key, mark))
                else:
                    self._db.execute("DELETE FROM marks WHERE source = ? AND key = ?", key)
            self._db.execute("UPDATE head SET epoch = ?, seq = ?", (epoch, seq))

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

    def _mentions(self, name: str) -> Iterable[tuple[int, bytes]]:
        forms = [unicodedata.normalize(form, name) for form in ("NFC", "NFD")]
        found = "instr(lower(CAST(body AS TEXT)), lower(?))"
        needles = [protocol.encode(form)[1:-1].decode() for form in forms]
        query = f"SELECT seq, body FROM events WHERE {found} OR {found}"
        return self._db.execute(query, needles).fetchall()

    def has_named(self, name: str) -> bool:
        events = (protocol.decode(body) for _, body in self._mentions(name))
        return any(getattr(event, "name", None) == name for event in events)

    def rename(self, name: str, new_name: str | None, others: Collection[str]) -> int:
        """Returns how many events changed. With no new name, no byte of the old one stays."""
        changes = []
        for seq, body in self._mentions(name):
            event = protocol.decode(body)
            if (changed := renamed(event, name, new_name, others)) is not event:
                changes.append((protocol.encode(changed), seq))
        with self._db:
            self._db.executemany("UPDATE events SET body = ? WHERE seq = ?", changes)
        if new_name is None:
            self._db.execute("VACUUM")  # page splits leave copies of rows that no delete reaches
            deadline = time.monotonic() + 20
            while self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                if time.monotonic() > deadline:
                    advice = "close it and retry"
                    raise FisherdError(f"another program is reading {self._path}; {advice}")
            for damaged in self._path.parent.glob(f"{self._path.name}.damaged*"):
                damaged.unlink()
        return len(changes)


def read_sightings(path: Path, start: float, end: float) -> Iterator[tuple[int, float, bytes]]:
    """Run, time taken and body: of the sightings in that time, in order, then of corrections."""
    if not path.exists():
        raise FisherdError(f"there is no journal at {path}; give the daemon's --config or --state")
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as database:
            check_format(database, path)
            yield from database.execute(
                "SELECT run, taken, body FROM events WHERE seq IN (SELECT seq FROM events "
                "INDEXED BY sightings WHERE type IN ('identity', 'left') "
                "AND taken BETWEEN ? AND ?) ORDER BY seq",
                (start, end),
            )
            yield from database.execute(
                "SELECT run, taken, body FROM events WHERE type = 'corrected' ORDER BY seq"
            )
    except sqlite3.Error as error:
        raise FisherdError(f"the journal {path} cannot be read: {error}") from None

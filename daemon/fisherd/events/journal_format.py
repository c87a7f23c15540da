"""The journal's tables, and how an event is stored in a row."""

import sqlite3
import zlib
from pathlib import Path
from typing import Any

import msgspec

from fisherd import protocol
from fisherd.protocol import Event
from fisherd.system import formats

FORMAT = 2
HIGHEST_FORMAT = 255  # that there will ever be; a higher number is damage
INTO_EVENTS = "INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
# Each script takes a journal to the next format.
_FORMAT_1 = """
BEGIN;
CREATE TABLE head (epoch TEXT NOT NULL, seq INTEGER NOT NULL);
CREATE TABLE events (
    seq INTEGER PRIMARY KEY, epoch TEXT, run INTEGER, sent REAL, taken REAL, type TEXT, body BLOB
);
CREATE INDEX sightings ON events (taken) WHERE type IN ('identity', 'left');
CREATE INDEX corrections ON events (seq) WHERE type = 'corrected';
CREATE TABLE marks (source TEXT, key BLOB, mark TEXT, PRIMARY KEY (source, key)) WITHOUT ROWID;
INSERT INTO head VALUES (lower(hex(randomblob(4))), 0);
PRAGMA user_version = 1;
COMMIT;
"""
# From here on `sent` is a reading of the running clock, which `head` keeps.
_FORMAT_2 = """
BEGIN;
ALTER TABLE head ADD COLUMN clock BLOB;
ALTER TABLE head ADD COLUMN expired_seq INTEGER;
ALTER TABLE head ADD COLUMN expired_at REAL;
UPDATE head SET expired_seq = coalesce((SELECT min(seq) - 1 FROM events), seq);
ALTER TABLE events ADD COLUMN checksum INTEGER;
CREATE TABLE losses (last INTEGER PRIMARY KEY, count INTEGER, after REAL, before REAL);
PRAGMA user_version = 2;
COMMIT;
"""


def format_of(database: sqlite3.Connection) -> int:
    return int(database.execute("PRAGMA user_version").fetchone()[0])


def check_format(database: sqlite3.Connection, path: Path) -> int:
    if not 0 <= (version := format_of(database)) <= HIGHEST_FORMAT:
        raise sqlite3.DatabaseError("its header is damaged")
    formats.refuse_later(path, version, FORMAT)
    return version


def upgrade(database: sqlite3.Connection, path: Path) -> None:
    """Bring an empty or older journal to the present format."""
    for script in (_FORMAT_1, _FORMAT_2)[check_format(database, path) :]:
        database.executescript(script)


def columns_of(event: Event, run: int, sent: float) -> tuple[Any, ...]:
    """Its row, up to the body."""
    taken = protocol.seconds_of(protocol.taken_at(event))
    return event.seq, event.epoch, run, sent, taken, protocol.type_of(event)


def row_of(event: Event, run: int, sent: float, body: bytes | None = None) -> tuple[Any, ...]:
    body = body or protocol.encode(event)
    return *columns_of(event, run, sent), body, zlib.crc32(body)


def sound_event(body: object, checksum: object) -> Event | None:
    """The event in a row, or None if it is damaged. Rows from format 1 have no checksum."""
    if not isinstance(body, bytes) or checksum not in (None, zlib.crc32(body)):
        return None
    try:
        event = protocol.decode(body)
        for text in (protocol.taken_at(event), getattr(event, "first_seen", event.time)):
            protocol.seconds_of(text)
    except (msgspec.DecodeError, ValueError):
        return None
    return event


def is_sound(body: object, checksum: object) -> bool:
    if checksum is None:
        return sound_event(body, None) is not None
    return isinstance(body, bytes) and zlib.crc32(body) == checksum


def checksums(database: sqlite3.Connection) -> str:
    """What to select for an event's checksum."""
    return "checksum" if format_of(database) > 1 else "NULL"

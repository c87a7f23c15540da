"""Events made by hand."""

import sqlite3
import time
from contextlib import closing

from fisherd import protocol
from fisherd.protocol import Identity, Left, ReplayRequest, timestamp


def seen(name, at=None, track=None, file=None):
    return Identity(
        source="door", captured_at=timestamp(at or time.time()), stale=False, track=track,
        file=file, verdict="known" if name else "stranger", name=name, reason=None, score=0.7,
        threshold=0.4, box=(1, 2, 3, 4), model="m",
    )  # fmt: skip


def left(name, first, last, track):
    times = {"first_seen": timestamp(first), "last_seen": timestamp(last)}
    return Left(source="door", track=track, verdict="known", name=name, **times)


def replayed(recorder, since=0):
    return [protocol.decode(raw) for raw in recorder.replay(ReplayRequest(since)).events]


def write_first_format(path, events):
    """A journal as 0.1.0 wrote it. Each event was sent at the time that it tells of."""
    with closing(sqlite3.connect(path)) as database:
        database.executescript(f"""
            PRAGMA journal_mode = WAL;
            CREATE TABLE head (epoch TEXT NOT NULL, seq INTEGER NOT NULL);
            CREATE TABLE events (seq INTEGER PRIMARY KEY,
                epoch TEXT, run INTEGER, sent REAL, taken REAL, type TEXT, body BLOB);
            CREATE INDEX sightings ON events (taken) WHERE type IN ('identity', 'left');
            CREATE INDEX corrections ON events (seq) WHERE type = 'corrected';
            CREATE TABLE marks (source TEXT, key BLOB, mark TEXT, PRIMARY KEY (source, key))
                WITHOUT ROWID;
            INSERT INTO head VALUES ('0a1b2c3d', {len(events)});
            PRAGMA user_version = 1;
        """)
        for seq, event in enumerate(events, 1):
            event.seq, event.epoch, event.time = seq, "0a1b2c3d", protocol.taken_at(event)
            at, kind = protocol.seconds_of(event.time), protocol.type_of(event)
            row = seq, event.epoch, at, at, kind, protocol.encode(event)
            database.execute("INSERT INTO events VALUES (?, ?, 1, ?, ?, ?, ?)", row)
        database.commit()

"""Renaming and erasing people in the journal, on the caller's thread, while events go on."""

import sqlite3
import time
from collections.abc import Callable, Container, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import msgspec

from fisherd import protocol
from fisherd.errors import FisherdError
from fisherd.events import journal
from fisherd.events.recorder import Recorder
from fisherd.people.name_changes import Forgetting, NameChange, PersonName

READER_WAIT_SECONDS = 3.0


class _Personal(msgspec.Struct, gc=False):
    """The fields of any event that say whom it is about."""

    name: str | None = None
    file: str | None = None
    cause: str | None = None  # may name a folder
    corrects: int | None = None


_personal = msgspec.json.Decoder(_Personal).decode


def _rows(database: sqlite3.Connection) -> Iterator[tuple[int, bytes, _Personal | None]]:
    """Yield each event's `seq`, body and fields, which are None if it is damaged.

    The caller may change the table meanwhile.
    """
    seq, query = -1, "SELECT seq, body FROM events WHERE seq > ? ORDER BY seq LIMIT 500"
    while rows := database.execute(query, [seq]).fetchall():
        for seq, body in rows:
            try:
                yield seq, body, _personal(body)
            except (msgspec.DecodeError, UnicodeError, TypeError):
                yield seq, body, None


def _truncate_wal(database: sqlite3.Connection) -> bool:
    """Move the write-ahead log into the file. False if a reader holds on to it."""
    deadline = time.monotonic() + READER_WAIT_SECONDS
    while database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
        if time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True


@dataclass(frozen=True)
class JournalEditor:
    path: Path
    recorder: Recorder
    on_recorder_thread: Callable[
        [Callable[[], None]], None
    ]  # runs it on the recorder's thread, and waits
    publish: Callable[[protocol.Event], None]

    def flush(self) -> None:
        """Wait until every event so far is on the disk."""

        def check() -> None:
            self.recorder.check_journal()

        self.on_recorder_thread(check)

    def announce(self, event: protocol.Event) -> None:
        """Publish the event, and wait until it is on the disk."""
        self.flush()  # or each try would publish it again
        self.publish(event)
        self.flush()

    def has_named(self, person: PersonName, except_corrections_of: Container[int] = ()) -> bool:
        """Whether any event bears that name."""
        self.flush()
        with journal.reading(self.path) as database:
            return any(
                person.matches(fields.name) and fields.corrects not in except_corrections_of
                for *_, fields in _rows(database)
                if fields
            )

    @contextmanager
    def _exclusive_connection(self) -> Iterator[sqlite3.Connection]:
        """Give a connection to the journal, while new events go to a side journal."""
        self.flush()  # which takes in any side journal that a failure left
        try:
            side, checkpointed = journal.Journal(journal.side_path(self.path)), False
            try:
                self.on_recorder_thread(partial(self.recorder.divert_to, side))
                with closing(journal.connect(self.path)) as database:
                    yield database
                    busy, pages, copied = database.execute("PRAGMA wal_checkpoint").fetchone()
                    checkpointed = not busy and pages == copied
            finally:
                self.on_recorder_thread(
                    partial(self.recorder.end_diversion, checkpointed=checkpointed)
                )
                side.close()
        except sqlite3.Error as error:
            if journal.is_damage(error):
                self.on_recorder_thread(partial(self.recorder.fail, error))
            raise FisherdError(f"the journal cannot be changed: {error}") from None

    def rewrite(self, change: NameChange) -> int:
        """Apply the change to every event, in one transaction. Return how many it touched."""
        touched = 0
        with self._exclusive_connection() as database, database:
            for seq, body, fields in _rows(database):
                if fields is None:
                    if isinstance(change, Forgetting):  # it is unreadable, and may hold the name
                        database.execute("DELETE FROM events WHERE seq = ?", [seq])
                    continue
                after = {
                    "name": change.name_after(fields.name),
                    "file": change.path_after(fields.file),
                    "cause": change.path_after(fields.cause),
                }
                if changed := {k: v for k, v in after.items() if v != getattr(fields, k)}:
                    body = protocol.encode(msgspec.json.decode(body) | changed)
                    database.execute("UPDATE events SET body = ? WHERE seq = ?", (body, seq))
                    touched += 1
        return touched

    def erase_old_bytes(self) -> None:
        """Leave nothing in the journal's files but the events as they now are."""
        with self._exclusive_connection() as database:
            if is_clean := _truncate_wal(database):
                database.execute("VACUUM")  # page splits leave copies that no delete reaches
                is_clean = _truncate_wal(database)
        if not is_clean:
            raise FisherdError(f"another program is reading {self.path}; close it")
        for damaged in self.path.parent.glob(f"{self.path.name}.damaged*"):
            damaged.unlink()

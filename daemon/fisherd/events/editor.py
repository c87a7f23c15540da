"""Renaming, erasing and repairing in the journal, on the caller's thread, while events go on."""

import sqlite3
import threading
import time
import zlib
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import TypeVar

import msgspec

from fisherd import protocol
from fisherd.errors import FisherdError
from fisherd.events import journal, repair
from fisherd.events.journal_format import is_sound
from fisherd.events.recorder import Recorder
from fisherd.events.salvage import Salvaged
from fisherd.people.name_changes import NameChange, PersonName

READER_WAIT_SECONDS = 3.0

T = TypeVar("T")


class _Personal(msgspec.Struct, frozen=True, gc=False):
    """The fields of any event that say whom it is about."""

    name: str | None = None
    file: str | None = None
    cause: str | None = None  # may name a folder
    corrects: int | None = None


_personal = msgspec.json.Decoder(_Personal).decode


def _rows(database: sqlite3.Connection) -> Iterator[tuple[int, bytes, _Personal]]:
    """Yield each event's `seq`, body and fields. The caller may change the table meanwhile."""
    seq, query = -1, "SELECT seq, body, checksum FROM events WHERE seq > ? ORDER BY seq LIMIT 500"
    while rows := database.execute(query, [seq]).fetchall():
        for seq, body, checksum in rows:
            if not is_sound(body, checksum):  # it may hold the name
                raise sqlite3.DatabaseError("an event is damaged")
            yield seq, body, _personal(body)


def _changed_fields(change: NameChange, fields: _Personal) -> dict[str, str | None]:
    after = {
        "name": change.name_after(fields.name),
        "file": change.path_after(fields.file),
        "cause": change.path_after(fields.cause),
    }
    return {key: value for key, value in after.items() if value != getattr(fields, key)}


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
    on_recorder_thread: Callable[[Callable[[], None]], None]  # runs it there, and waits
    publish: Callable[..., None]  # takes events, which commit together
    on_repair: Callable[[Salvaged], None] = lambda _: None
    _lock: threading.RLock = field(default_factory=threading.RLock)

    def check(self) -> None:
        """Read the whole journal, and ask for a repair if it is damaged."""
        with self._lock:  # a reader would keep `erase_old_bytes` from finishing
            if repair.is_damaged(self.path, thorough=True):
                journal.request_repair(self.path)

    def repair(self) -> None:
        """Replace the journal with all that can be read of it."""

        def divert() -> None:
            if not self.recorder.fault:
                self.recorder.divert_to(journal.Journal(journal.side_path(self.path)))

        def swap() -> None:
            self.recorder.close()
            self.recorder.end_diversion(checkpointed=True)
            repair.put_in_place(self.path)
            self.recorder.check_journal()

        with self._lock:
            try:
                self.on_recorder_thread(divert)
                self.on_repair(repair.prepare(self.path))
            except sqlite3.Error as error:
                raise FisherdError(f"the damaged journal could not be repaired: {error}") from None
            finally:
                self.on_recorder_thread(swap)

    def despite_damage(self, work: Callable[[], T]) -> T:
        """Do some work on the journal. If it meets damage, repair that and do it again."""
        try:
            return work()
        except FisherdError as error:
            is_wanted = journal.repair_request(self.path).exists
            if not (isinstance(error, journal.DamagedJournalError) or is_wanted()):
                raise
            with self._lock:  # another thread may have been repairing it
                if is_wanted():
                    self.repair()
        return work()

    def flush(self) -> None:
        """Wait until every event so far is on the disk."""

        def check() -> None:
            self.recorder.check_journal()

        self.on_recorder_thread(check)

    def announce(self, events: Sequence[protocol.Event]) -> None:
        """Publish the events, and wait until they are on the disk."""
        self.flush()  # or each try would publish them again
        self.publish(*events)
        self.flush()

    def has_named(self, person: PersonName, except_corrections_of: Container[int] = ()) -> bool:
        """Whether any event bears that name."""

        def search() -> bool:
            self.flush()
            is_theirs = cache(person.matches)
            with journal.reading(self.path) as database:
                return any(
                    is_theirs(fields.name) and fields.corrects not in except_corrections_of
                    for *_, fields in _rows(database)
                )

        return self.despite_damage(search)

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
            if journal.is_damage(error) or not hasattr(error, "sqlite_errorcode"):
                journal.request_repair(self.path)
                raise journal.DamagedJournalError(f"the journal {self.path} is damaged") from None
            raise FisherdError(f"the journal cannot be changed: {error}") from None

    def rewrite(self, change: NameChange) -> int:
        """Apply the change to every event, in one transaction. Return how many it touched."""
        with self._lock:
            return self.despite_damage(partial(self._rewrite, change))

    def _rewrite(self, change: NameChange) -> int:
        touched = 0
        changes_to = lru_cache(4096)(partial(_changed_fields, change))  # most events repeat them
        with self._exclusive_connection() as database, database:
            for seq, body, fields in _rows(database):
                if changed := changes_to(fields):
                    body = protocol.encode(msgspec.json.decode(body) | changed)
                    query = "UPDATE events SET body = ?, checksum = ? WHERE seq = ?"
                    database.execute(query, (body, zlib.crc32(body), seq))
                    touched += 1
        return touched

    def erase_old_bytes(self) -> None:
        """Leave nothing in the journal's files but the events as they now are."""
        with self._lock:
            self.despite_damage(self._erase_old_bytes)

    def _erase_old_bytes(self) -> None:
        with self._exclusive_connection() as database:
            if is_clean := _truncate_wal(database):
                database.execute("VACUUM")  # page splits leave copies that no delete reaches
                is_clean = _truncate_wal(database)
        if not is_clean:
            raise FisherdError(f"another program is reading {self.path}; close it")
        for damaged in self.path.parent.glob(f"{self.path.name}.damaged*"):
            damaged.unlink()

"""Numbers events and journals them, and carries on when the journal cannot."""

import logging
import sqlite3
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress

import msgspec

from fisherd import protocol
from fisherd.config.settings import Settings
from fisherd.errors import FisherdError
from fisherd.events import journal
from fisherd.events.break_flag import BreakFlag
from fisherd.events.journal import Journal, Marks
from fisherd.protocol import Event, Identity, Left, ReplayReply, ReplayRequest

log = logging.getLogger(__name__)

RETRY_SECONDS = 5.0
PRUNE_SECONDS = 10.0
HELD_EVENTS = 20_000


class Recorder:
    """Owns `epoch`, `seq` and the journal. Only one thread may use it at a time."""

    def __init__(self, settings: Settings, on_failure: Callable[[], None] = lambda: None) -> None:
        self._on_failure = on_failure
        self.fault: str | None = None
        self.used_bytes = 0
        self.epoch, self.seq = journal.new_epoch(), 0
        self._settings, self._path = settings, settings.journal_path
        self._journal: Journal | None = None
        self._side: Journal | None = None
        self._is_diverted = False
        self._held: deque[Event] = deque(maxlen=HELD_EVENTS)  # published, and not yet on disk
        self._held_marks: dict[tuple[str, bytes], str | None] = {}
        self._marked_after: list[tuple[int, str, str]] = []  # seq, source and mark of held files
        self._lost_marks: dict[str, set[str]] = {}
        self._break = BreakFlag(settings.state)
        self._retry_at = self._prune_at = 0.0
        try:
            self._journal = Journal(self._path)
            self._journal.absorb_side_journal()
            self.epoch, self.seq = self._journal.epoch, self._journal.seq
            if self._break.is_set():
                log.warning("Events were lost at the last stop, so a new epoch begins.")
                self.epoch = journal.new_epoch()
                self._journal.append([], {}, 0, self.epoch, self.seq)
                self._break.clear()
        except (sqlite3.Error, OSError) as error:
            self.fail(error)
        self._run = time.time_ns() // 1000

    def fail(self, error: sqlite3.Error | OSError) -> None:
        """Go on without the journal. A damaged one waits for its repair."""
        damaged = (
            isinstance(error, sqlite3.Error) and journal.is_damage(error) and not self._is_diverted
        )
        if not self.fault:
            self.epoch = journal.new_epoch()
            self._break.set()
            self._on_failure()
            log.error("The journal is failing: %s. Events go on, under a new epoch.", error)
        self.fault, self._retry_at = str(error), time.monotonic() + RETRY_SECONDS * (not damaged)
        self.close()
        if damaged:
            journal.request_repair(self._path)

    def close(self) -> None:
        for each in filter(None, (self._journal, self._side)):
            each.close()
        self._journal = self._side = None

    def finish(self) -> None:
        """Close, after one last try to write the events that are held."""
        if not self._is_diverted:
            with suppress(FisherdError):
                self.check_journal()
        self.close()

    def marks(self, source: str) -> dict[bytes, str]:
        try:
            if self._journal:
                return self._journal.marks(source)
        except sqlite3.Error as error:
            self.fail(error)
        try:
            return journal.read_marks(self._path, source)
        except sqlite3.Error:
            return {}

    def has_saved(self, source: str) -> bool:
        """Whether the events of all its finished files are on the disk. For any thread."""
        return not self.fault and source not in self._lost_marks

    def take_lost_marks(self, source: str) -> set[str]:
        """The marks of its files whose events were too many to hold. For any thread."""
        return set() if self.fault else self._lost_marks.pop(source, set())

    def stamp(self, event: Event) -> None:
        event.node, event.epoch, event.seq = self._settings.node, self.epoch, self.seq
        event.time = protocol.timestamp(time.time())

    def record(self, events: list[Event], marks: Marks) -> list[Event]:
        """Number the events, commit them with the marks, and return them."""
        oldest_live = time.time() - self._settings.events.max_age
        for event in events:
            self.seq += 1
            self.stamp(event)
            if isinstance(event, Identity | Left):
                event.stale |= protocol.seconds_of(protocol.taken_at(event)) < oldest_live
        try:
            if self._side:
                removals_too = {key: mark or "" for key, mark in marks.items()}
                self._side.append(events, removals_too, self._run, self.epoch, self.seq)
                return events
            if self._journal:
                self._journal.append(events, marks, self._run, self.epoch, self.seq)
                return events
        except sqlite3.Error as error:
            self.fail(error)
        for event in events:
            event.epoch = self.epoch
        self._held += events
        self._held_marks |= marks
        if events:
            first = events[0].seq
            self._marked_after += [(first, key[0], mark) for key, mark in marks.items() if mark]
        return events

    def maintain(self) -> None:
        """Prune, or try a failed journal again."""
        if self._is_diverted:
            return
        now, limits = time.monotonic(), self._settings.events
        try:
            if self._journal is None and now >= self._retry_at:
                self._recover()
            if self._journal and now >= self._prune_at:
                while self._journal.prune(limits.keep_days * 86400, limits.max_megabytes * 10**6):
                    if time.monotonic() > now + 0.1:
                        return
                self._prune_at, self.used_bytes = now + PRUNE_SECONDS, self._journal.used_bytes()
        except (sqlite3.Error, OSError) as error:
            self.fail(error)

    def _recover(self) -> Journal:
        self._journal = Journal(self._path)
        self._journal.absorb_side_journal()
        self._give_up_overflowed_files()
        if self._held and self._held[0].seq <= self._journal.seq:
            # It could not be opened at start, so the numbers given since then are taken.
            self.epoch, self.seq = journal.new_epoch(), self._journal.seq
            for event in self._held:
                self.seq += 1
                event.seq = self.seq
            self._marked_after = [(self._held[0].seq, *each[1:]) for each in self._marked_after]
        self.seq = max(self.seq, self._journal.seq)
        self._journal.append(list(self._held), self._held_marks, self._run, self.epoch, self.seq)
        self._held.clear()
        self._held_marks, self._marked_after = {}, []
        self._break.clear()
        self.fault = None
        log.warning("The journal works again.")
        return self._journal

    def _give_up_overflowed_files(self) -> None:
        """A file is not done if its events fell out of `_held`. Its source will read it again."""
        lost = {(src, mark) for seq, src, mark in self._marked_after if seq < self._held[0].seq}
        for key, mark in self._held_marks.items():
            if (key[0], mark) in lost:
                self._held_marks[key] = None
        self._marked_after = [each for each in self._marked_after if each[1:] not in lost]
        for source in {source for source, _ in lost}:
            marks = {mark for src, mark in lost if src == source}
            self._lost_marks[source] = self._lost_marks.get(source, set()) | marks

    def replay(self, request: ReplayRequest) -> ReplayReply:
        rows = [(e.seq, protocol.encode(e)) for e in self._held if e.seq > request.since]
        try:
            if self._journal:
                rows = self._journal.after(request.since, self.epoch, request.limit)
            if self._side:
                rows += self._side.after(request.since, self.epoch, request.limit)
        except sqlite3.Error as error:
            self.fail(error)
        rows = rows[: request.limit]
        through = rows[-1][0] if len(rows) == request.limit else self.seq
        return ReplayReply(self.epoch, through, [msgspec.Raw(body) for _, body in rows])

    def check_journal(self) -> Journal:
        """Raise unless all events so far are on the disk. A failed journal is tried again."""
        try:
            return self._journal or self._recover()
        except (sqlite3.Error, OSError) as error:
            self.fail(error)
            raise FisherdError(f"the journal is failing: {error}") from None

    def divert_to(self, side: Journal) -> None:
        """Write to `side` until `end_diversion`, so that another thread can rewrite the journal."""
        self.check_journal()
        self._side, self._is_diverted = side, True

    def end_diversion(self, *, checkpointed: bool) -> None:
        if self._side:
            self._side.close()
        self._side, self._is_diverted = None, False
        try:
            if self._journal:
                if not checkpointed:
                    self._journal.checkpoint_in_background()
                self._journal.absorb_side_journal()
        except (sqlite3.Error, OSError) as error:
            self.fail(error)

"""The lengths of a camera's visits, kept in the journal where its events cannot tell them.

That is so while a visit is open, since a crash would leave it with no `left`, and when the clock
was set during it.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from fisherd.domain import Departure, Sighting
from fisherd.events.journal import Marks, span_mark
from fisherd.pipeline.file import Report
from fisherd.protocol import Event

SAVE_EVERY = 2.0
CLOCK_JUMP = 1.0


@dataclass(slots=True)
class _Visit:
    event: Event  # its first, which has a `seq` once it is committed
    announced_at: float
    zero: float


class Spans:
    """Follows one camera. Times are on the frames' clock, which reads 0 at the wall time `zero`."""

    def __init__(self) -> None:
        self._visits: dict[int, _Visit] = {}
        self._first_seen: dict[int, float] = {}
        self._saved_at = float("-inf")

    def after_reports(self, reports: Iterable[Report], zero: float) -> Marks:
        """Begin and end visits. Returns the marks to commit with these events."""
        marks: dict[tuple[str, bytes], str | None] = {}
        for event, what in reports:
            if isinstance(what, Sighting) and what.track is not None:
                self._visits.setdefault(what.track, _Visit(event, what.frame.seconds, zero))
            elif isinstance(what, Departure):
                visit = self._visits.pop(what.track, None)
                if visit and visit.event.seq:
                    at, jumped = visit.announced_at, abs(zero - visit.zero) > CLOCK_JUMP
                    span = at - what.first_seconds, what.last_seconds - at
                    marks |= span_mark(visit.event.seq, span if jumped else None)
        return marks

    def after_frame(self, tracks: Iterable[int], now: float) -> Marks:
        """Note which tracks are in view. Every few seconds, returns marks for their visits."""
        self._first_seen = {track: self._first_seen.get(track, now) for track in tracks}
        marks: dict[tuple[str, bytes], str | None] = {}
        if abs(now - self._saved_at) >= SAVE_EVERY:
            for track, first in self._first_seen.items():
                if (visit := self._visits.get(track)) and visit.event.seq:
                    at, self._saved_at = visit.announced_at, now
                    marks |= span_mark(visit.event.seq, (at - first, now - at))
        return marks

"""How old events are, on a machine whose clock may be wrong."""

import time
from collections.abc import Callable
from typing import Self

import msgspec

EARLIEST = 1_704_067_200.0  # 2024. A clock that says less has not been set.
TRIAL_SECONDS = 86400.0  # how long the wall clock must keep a new lead before it is believed
TOLERANCE = 60.0
MOST_LEADS = 40


def _uptime() -> float:
    return time.clock_gettime(time.CLOCK_BOOTTIME)


class _Lead(msgspec.Struct, array_like=True):
    """From the reading `since`, the wall clock was `seconds` ahead of the running clock."""

    since: float
    seconds: float
    held_for: float = 0.0  # running time with at least this lead, less the time without it

    @property
    def is_believed(self) -> bool:
        return self.held_for >= TRIAL_SECONDS


class _Saved(msgspec.Struct, array_like=True):
    reading: float
    leads: list[_Lead]


class RunningClock:
    """Counts the seconds for which the journal is open, so setting the time does not move it.

    Only the wall clock knows how long the machine was off: it gains a lead. A clock that is fast
    looks just the same, so a lead ages events only once it has lasted a day, and it never ages
    those of the run in which it appeared.
    """

    def __init__(
        self,
        saved: bytes,
        wall: Callable[[], float] = time.time,
        uptime: Callable[[], float] = _uptime,
    ) -> None:
        state = msgspec.json.decode(saved, type=_Saved)
        self._wall, self._uptime, self._leads = wall, uptime, state.leads
        self._start = self._compared_at = state.reading + 0.001  # after all earlier events
        self._zero = self._start - uptime()
        self.compare_with_wall()

    @classmethod
    def starting_after(cls, newest: float | None) -> Self:
        """A new clock. `newest` is the wall time of the last event so far, if there is one."""
        reading = max(EARLIEST, min(time.time(), newest or float("inf")))
        return cls(msgspec.json.encode(_Saved(reading, [_Lead(0.0, 0.0)] if newest else [])))

    @staticmethod
    def is_readable(saved: bytes) -> bool:
        try:
            msgspec.json.decode(saved, type=_Saved)
        except (msgspec.DecodeError, UnicodeError):
            return False
        return True

    def now(self) -> float:
        return self._zero + self._uptime()

    def saved(self) -> bytes:
        return msgspec.json.encode(_Saved(self.now(), self._leads))

    def _believed_lead(self) -> float | None:
        return max((lead.seconds for lead in self._leads if lead.is_believed), default=None)

    def compare_with_wall(self) -> None:
        """Note how far the wall clock is ahead. Call it every few seconds."""
        now, wall = self.now(), self._wall()
        step, self._compared_at = min(now - self._compared_at, TOLERANCE), now
        if wall < EARLIEST:
            return
        ahead = wall - now
        for lead in self._leads:
            if not lead.is_believed:
                lead.held_for += step if ahead > lead.seconds - TOLERANCE else -step
        believed = self._believed_lead()
        is_known = any(abs(lead.seconds - ahead) < TOLERANCE for lead in self._leads)
        if not is_known and (believed is None or ahead > believed):
            self._leads.append(_Lead(self._start, ahead))
        self._leads = [lead for lead in self._leads if lead.held_for > -TRIAL_SECONDS]
        if len(self._leads) > MOST_LEADS:
            self._merge_closest_leads()

    def _merge_closest_leads(self) -> None:
        """Give two neighbours the larger of their leads, which only makes events younger."""
        leads = self._leads
        i = min(range(len(leads) - 1), key=lambda i: abs(leads[i + 1].seconds - leads[i].seconds))
        larger = max(leads[i : i + 2], key=lambda lead: lead.seconds)
        leads[i : i + 2] = [_Lead(leads[i].since, larger.seconds, larger.held_for)]

    def ago(self, seconds: float) -> float:
        """The reading before which every event is surely that old."""
        reading, believed = self.now() - seconds, self._believed_lead()
        if believed is None:
            return reading
        return min(
            max(lead.since if i else 0.0, reading + max(0.0, believed - lead.seconds))
            for i, lead in enumerate(self._leads)
        )

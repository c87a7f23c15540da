"""Choosing visits by time, person, source, verdict and visitor."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, time, timedelta

from fisherd.errors import ConfigError
from fisherd.people import names
from fisherd.visits.history import FAR_FUTURE, MIDNIGHT, Visit


def _moment(text: str, day_starts: time, *, end: bool) -> float:
    """Parse a date or a time. A date alone means the start or the `end` of that local day."""
    now = datetime.now()
    today = now.date() - timedelta(days=now.time() < day_starts)
    text = str({"today": today, "yesterday": today - timedelta(days=1)}.get(text, text))
    try:
        moment = datetime.fromisoformat(text)
        if len(text) <= 10:
            moment = datetime.combine(moment + timedelta(days=end), day_starts)
        return moment.timestamp()
    except (ValueError, OverflowError):
        raise ConfigError(
            f"{text!r} is no date; write 2027-01-31, '2027-01-31 08:00' or today"
        ) from None


def span_of(start: str | None, end: str | None, day_starts: time = MIDNIGHT) -> tuple[float, float]:
    """The seconds from one date or time up to and including another."""
    first = _moment(start, day_starts, end=False) if start else 0.0
    last = _moment(end, day_starts, end=True) if end else FAR_FUTURE
    if first > last:
        raise ConfigError(f"the time from {start} to {end} ends before it begins")
    return first, last


@dataclass
class Selection:
    """A visit must fit each filter that is not empty. A name may be in any case."""

    start: float = 0.0
    end: float = FAR_FUTURE
    name: Collection[str] = ()
    source: Collection[str] = ()
    verdict: Collection[str] = ()
    visitor: Collection[str] = ()
    named_too: bool = False  # a visitor's visits that have since been given a name

    def __post_init__(self) -> None:
        self.name = {names.key(names.normal(name)) for name in self.name}

    def holds(self, visit: Visit) -> bool:
        visitor = visit.visitor if self.named_too or not visit.name else None
        return (
            visit.last >= self.start
            and visit.first < self.end
            and (not self.name or (visit.name and names.key(visit.name)) in self.name)
            and (not self.source or visit.source in self.source)
            and (not self.verdict or visit.verdict in self.verdict)
            and (not self.visitor or visitor in self.visitor)
        )

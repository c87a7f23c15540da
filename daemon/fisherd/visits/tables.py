"""Visits and days as rows, the same for `history` and for an export."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from functools import cache, lru_cache
from time import localtime, strftime
from typing import Literal, NamedTuple

from fisherd.protocol import timestamp
from fisherd.visits.history import Day, Visit

Style = Literal["text", "csv", "json"]
Row = tuple[object, ...]

_FORMULA_STARTS = tuple("=+-@＝＋－＠")
_EXACT_TIMES = ["first_utc", "last_utc", "seconds"]


class Table(NamedTuple):
    header: list[str]
    rows: Iterable[Row]

    def records(self) -> Iterator[dict[str, object]]:
        return (dict(zip(self.header, row, strict=True)) for row in self.rows)


@cache
def _is_far_from_a_clock_change(day: float) -> bool:
    return localtime((day - 1) * 86400).tm_gmtoff == localtime((day + 2) * 86400).tm_gmtoff


def _local_time_misleads(first: float, last: float) -> bool:
    """Whether the clocks changed between the two, or either lies in an hour that comes twice."""
    if last - first < 43200 and _is_far_from_a_clock_change(first // 86400):
        return False
    if localtime(first).tm_gmtoff != localtime(last).tm_gmtoff:
        return True
    return any(
        localtime(at - 7200).tm_gmtoff != localtime(at + 7200).tm_gmtoff
        and (moment := datetime.fromtimestamp(at)).timestamp()
        != moment.replace(fold=1 - moment.fold).timestamp()
        for at in (first, last)
    )


def _plain(seconds: float) -> str:
    return strftime("%Y-%m-%d %H:%M:%S", localtime(seconds))


def _with_offset(seconds: float) -> str:
    return datetime.fromtimestamp(seconds).astimezone().isoformat(" ", "seconds")


def _local_format(spans: Sequence[tuple[float, float]]) -> Callable[[float], str]:
    """Plain local time, which spreadsheets read, unless that would be wrong for some row."""
    return _with_offset if any(_local_time_misleads(*span) for span in spans) else _plain


def spreadsheet_safe(cell: object) -> object:
    if not isinstance(cell, str):
        return cell
    runs = cell.lstrip().startswith(_FORMULA_STARTS) or cell.startswith(("\t", "\r"))
    return f"'{cell}" if runs else cell


class _Cells:
    def __init__(self, things: Sequence[Visit | Day], style: Style) -> None:
        spans = [(each.first, each.last) for each in things]
        # A photo's visit ends when it begins, so the last time is often asked for again.
        self._utc = lru_cache(1)(timestamp)
        self.when = self._utc if style == "json" else lru_cache(1)(_local_format(spans))
        # Only users' text can be a formula, and most of it repeats.
        self.text = cache(spreadsheet_safe) if style == "csv" else lambda cell: cell
        self.exact_header = _EXACT_TIMES if style == "csv" else []

    def exact(self, of: Visit | Day) -> Row:
        if not self.exact_header:
            return ()
        return self._utc(of.first), self._utc(of.last), round(of.last - of.first, 3)


def of_days(days: Sequence[Day], style: Style) -> Table:
    cells = _Cells(days, style)
    text, when = cells.text, cells.when
    rows = (
        (day.date, text(day.name), when(day.first), when(day.last), day.visits, *cells.exact(day))
        for day in days
    )
    return Table(["date", "name", "first", "last", "visits", *cells.exact_header], rows)


def of_visits(
    visits: Sequence[Visit], style: Style, path_now: Callable[[str | None], str | None]
) -> Table:
    """`path_now` says where an event's `snapshot` is, if it is still kept."""
    cells = _Cells(visits, style)
    text, when = cells.text, cells.when
    header = ["first", "last", "name", "verdict", "source", "file", "seq", *cells.exact_header]
    header += ["visitor", "snapshot"]
    if style == "text":
        del header[-1 if any(visit.unnamed_visitor for visit in visits) else -2 :]

    def row_of(v: Visit) -> Row:
        row = when(v.first), when(v.last), text(v.name), v.verdict, text(v.source), text(v.file)
        return (*row, v.seq, *cells.exact(v), v.unnamed_visitor, path_now(v.snapshot))

    return Table(header, (row_of(visit)[: len(header)] for visit in visits))

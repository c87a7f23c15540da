"""Reading the records of an SQLite file page by page, with no trust in its structure.

SQLite gives up at the first damage, and a damaged header or inner page hides every row below it.
The layout is that of its "Database File Format" page.
"""

import os
import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

PAGE = 4096  # the journal's
_LOG_HEADER, _FRAME_HEADER = 32, 24
_TABLE_LEAF, _INDEX_LEAF, _INDEX_INNER, _TABLE_INNER = 13, 10, 2, 5
_INTEGER_BYTES = (0, 1, 2, 3, 4, 6, 8)
_LONGEST_RECORD, _MOST_COLUMNS, _LONGEST_LEAD_IN = 1_000_000, 16, 80
_LONGEST_CHECKED_LOG = 20_000_000
_NONSENSE = (ValueError, IndexError, struct.error)


class Record(NamedTuple):
    rowid: int | None  # None in an index, or a table without one
    values: list[Any]


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = 0
    for end in range(at, at + 8):
        value = value << 7 | data[end] & 127
        if data[end] < 128:
            return value, end + 1
    raise ValueError("no size or row number is that large")


def _values(record: bytes) -> list[Any]:
    start, at = _varint(record, 0)
    values: list[Any] = []
    end_of_header = start
    while at < end_of_header and len(values) < _MOST_COLUMNS:
        kind, at = _varint(record, at)
        size = max(0, kind - 12) // 2 if kind > 7 else 8 if kind == 7 else _INTEGER_BYTES[kind]
        data, start = record[start : start + size], start + size
        if kind >= 12:
            values.append(data.decode(errors="replace") if kind % 2 else data)
        elif kind == 7:
            values.append(struct.unpack(">d", data)[0])
        else:
            values.append(int.from_bytes(data, signed=True) + (kind == 9) if kind else None)
    if start != len(record):
        raise ValueError("its columns do not fill it")
    return values


def _frames(log: BinaryIO) -> Iterator[tuple[int, int, bool]]:
    """Yield offset, page number and whether it ends a commit, for the log's current frames."""
    salts = [os.pread(log.fileno(), 8, at) for at in (16, _LOG_HEADER + 8)]
    size, step = os.fstat(log.fileno()).st_size, _FRAME_HEADER + PAGE
    second = os.pread(log.fileno(), 8, _LOG_HEADER + step + 8)
    # Frames from before the log last restarted have another salt. The header's may be damaged.
    salt = second if second == salts[1] else salts[0]
    for at in range(_LOG_HEADER, size - step + 1, step):
        number, commit, own = struct.unpack(">II8s", os.pread(log.fileno(), 16, at))
        if own == salt:
            yield at, number, bool(commit)


def _checksum(data: bytes, order: str, sums: tuple[int, ...]) -> tuple[int, ...]:
    first, second = sums
    for a, b in struct.iter_unpack(f"{order}II", data):
        first = (first + a + second) & 0xFFFFFFFF
        second = (second + b + first) & 0xFFFFFFFF
    return first, second


def log_is_damaged(path: Path) -> bool:
    """Whether SQLite would drop commits, in silence, from the log that a crash left.

    A fault in the last commit alone is what a power cut leaves. Nothing may be writing.
    """
    with suppress(OSError, struct.error), open(f"{path}-wal", "rb") as log:
        data = log.read(_LONGEST_CHECKED_LOG)
        order, at = ">" if data[3:4] == b"\x83" else "<", _LOG_HEADER
        sums = _checksum(data[:24], order, (0, 0))
        is_sound = sums == struct.unpack_from(">II", data, 24)
        while is_sound and len(frame := data[at : at + _FRAME_HEADER + PAGE]) > PAGE:
            sums = _checksum(frame[:8] + frame[_FRAME_HEADER:], order, sums)
            is_sound = frame[8:24] == data[16:24] + struct.pack(">II", *sums)
            at += len(frame) * is_sound
        return not is_sound and sum(ends for start, _, ends in _frames(log) if start >= at) > 1
    return False


class Pages:
    """A database with the commits of its write-ahead log applied."""

    def __init__(self, file: BinaryIO, log: BinaryIO | None) -> None:
        self._file, self._log = file, log
        self._in_log: dict[int, int] = {}
        uncommitted = {}
        for at, number, ends_commit in _frames(log) if log else ():
            uncommitted[number] = at + _FRAME_HEADER
            if ends_commit:
                self._in_log |= uncommitted
                uncommitted = {}

    def _page(self, number: int) -> bytes:
        if self._log and number in self._in_log:
            return os.pread(self._log.fileno(), PAGE, self._in_log[number])
        return os.pread(self._file.fileno(), PAGE, max(0, number - 1) * PAGE)

    def _cell(self, page: bytes, at: int, kind: int) -> Record:
        size, at = _varint(page, at + 4 * (kind == _INDEX_INNER))
        rowid, at = _varint(page, at) if kind == _TABLE_LEAF else (None, at)
        if size > _LONGEST_RECORD:
            raise ValueError("it is too long")
        if size <= PAGE - 35:
            return Record(rowid, _values(page[at : at + size]))
        least = (PAGE - 12) * 32 // 255 - 23
        local = least + (size - least) % (PAGE - 4)
        local = local if local <= PAGE - 35 else least
        record, following = page[at : at + local], page[at + local : at + local + 4]
        while len(record) < size and len(more := self._page(int.from_bytes(following))) == PAGE:
            record, following = record + more[4:], more[:4]
        return Record(rowid, _values(record[:size]))

    def _listed(self, page: bytes) -> list[Record | None]:
        """The cells that the page's header lists, with None for each that makes no sense."""
        kind, count = page[0], int.from_bytes(page[3:5])
        if kind not in (_TABLE_LEAF, _INDEX_LEAF, _INDEX_INNER):
            return []
        first, cells = 12 if kind == _INDEX_INNER else 8, list[Record | None]()
        for at in range(first, min(first + 2 * count, PAGE), 2):
            try:
                cells.append(self._cell(page, int.from_bytes(page[at : at + 2]), kind))
            except _NONSENSE:
                cells.append(None)
        return cells

    def _guessed(self, page: bytes) -> Iterator[Record]:
        """The cells of a leaf whose header is gone: its list of them may still be there."""
        for at in range(8, len(page), 2):
            if not at < (cell := int.from_bytes(page[at : at + 2])) < PAGE:
                if at > 40:
                    return
                continue
            for kind in (_TABLE_LEAF, _INDEX_LEAF):
                with suppress(*_NONSENSE):
                    yield self._cell(page, cell, kind)

    def records(self, landmark: bytes) -> Iterator[Record]:
        """Yield every record. On a damaged page, rows are also found by a `landmark` in them."""
        in_file = range(2, -(-os.fstat(self._file.fileno()).st_size // PAGE) + 1)
        damaged = []
        for number in sorted({*in_file, *self._in_log} - {0, 1}):
            cells = self._listed(page := self._page(number))
            yield from filter(None, cells)
            if None in cells or (not cells and page[0] != _TABLE_INNER and any(page)):
                damaged.append(number)
        # These come last, since a page's unused part may hold an outdated copy of a row.
        for page in map(self._page, damaged):
            yield from self._guessed(page)
            for found in re.finditer(re.escape(landmark), page):
                for at in range(max(0, found.start() - _LONGEST_LEAD_IN), found.start()):
                    with suppress(*_NONSENSE):
                        yield self._cell(page, at, _TABLE_LEAF)

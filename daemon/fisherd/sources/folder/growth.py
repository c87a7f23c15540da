"""A clip that has grown since it was read: finding the old part, and leaving out its visits."""

import hashlib
import io
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any, BinaryIO

from fisherd.domain import Departure, Sighting
from fisherd.errors import MediaError
from fisherd.pipeline.file import InputFile, Report, reports_of
from fisherd.sources.folder.marks import Part

HEADER_BYTES = 65536  # a recorder may rewrite these as it ends, to state the length


def part_of(file: InputFile, size: int) -> Part:
    digest = hashlib.blake2b(digest_size=8)
    with file.open() as opened:
        opened.seek(min(HEADER_BYTES, size // 2))
        while block := opened.read(min(2**20, size - opened.tell())):
            digest.update(block)
    return Part(size, digest.hexdigest())


class _Beginning(io.RawIOBase):
    """A file as it was when it had `size` bytes."""

    def __init__(self, file: BinaryIO, size: int) -> None:
        self._file, self._size = file, size

    def readable(self) -> bool:
        return True

    seekable = readable

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if whence == os.SEEK_END:
            return self._file.seek(self._size + offset)
        return self._file.seek(offset, whence)

    def readinto(self, buffer: Any) -> int:
        data = self._file.read(max(0, min(len(buffer), self._size - self._file.tell())))
        buffer[: len(data)] = data
        return len(data)

    def close(self) -> None:
        self._file.close()
        super().close()


def _identity_of(happening: Sighting | Departure) -> tuple[object, ...]:
    """What two readings of the same frames agree on. Their track numbers differ."""
    who = happening.match.verdict, happening.match.name
    if isinstance(happening, Sighting):
        return *who, happening.frame.seconds, happening.view.face.box
    return *who, happening.first_seconds


def _happenings(reports: Iterable[Report]) -> Iterator[Sighting | Departure]:
    return (subject for _, subject in reports if isinstance(subject, Sighting | Departure))


def without_old_visits(
    file: InputFile,
    reports: list[Report],
    old: Part,
    read: Callable[[InputFile], Iterable[Report]],
) -> list[Report]:
    """Leave out what was announced when the clip ended at `old`.

    That part is read again, since the journal's marks may hold no names.
    """
    beginning = replace(file, open=lambda: io.BufferedReader(_Beginning(file.open(), old.size)))
    said = set(map(_identity_of, _happenings(read(beginning))))
    unsaid = [each for each in _happenings(reports) if _identity_of(each) not in said]
    ended = {each.track for each in _happenings(reports) if isinstance(each, Departure)}
    ended -= {each.track for each in unsaid if isinstance(each, Departure)}
    with_news = {each.track for each in unsaid if isinstance(each, Sighting)} - ended
    news: list[Sighting | Departure | MediaError] = [e for e in unsaid if e.track in with_news]
    return list(reports_of(file, news))

"""What a worker does, on this machine or on another: files in, events out."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from pathlib import Path

from fisherd.batch.listing import Chunk, Entry
from fisherd.domain import Sighting
from fisherd.errors import MediaError
from fisherd.media.plain_files import open_plain_file
from fisherd.models.model_file import StoredModel
from fisherd.pipeline.file import InputFile, Report, read_file
from fisherd.pipeline.observer import ANY_SOURCE
from fisherd.protocol import File, Identity, Left
from fisherd.system.file_names import printable

SOURCE = "identify"

Events = list[Identity | Left | File]


@dataclass(frozen=True)
class Job:
    """All that is the same for every file of a run."""

    model: StoredModel
    weights: Sequence[Path]  # the folders that may hold SFace
    zero: float  # the wall time that a file's first frame is given
    draw: Path | None = None
    base: str = ""  # where relative paths start, if not in the worker's own folder

    def locate(self, path: str | Path) -> str:
        return os.path.join(self.base, path)


def failure(entry: Entry, cause: str, faces: int = 0) -> File:
    return File(source=SOURCE, file=printable(entry.path), faces=faces, error=cause)


def _cause_of(error: Exception) -> str:
    if isinstance(error, MediaError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"cannot be read: {error.strerror}"
    return f"internal error: {error!r:.200}"


class Identifier:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._recogniser = replace(job.model.recogniser(job.weights), keeps_scenes=bool(job.draw))
        self._artist = None
        if job.draw:
            from fisherd.study.draw import Artist

            self._artist = Artist(job.model, Path(job.locate(job.draw)))

    def __call__(self, chunk: Chunk) -> Events:
        return [event for entry in chunk for event in self._events_of(entry)]

    def _events_of(self, entry: Entry) -> Events:
        if entry.error:
            return [failure(entry, f"cannot be read: {entry.error}")]
        path = self._job.locate(entry.path)
        opener = partial(open_plain_file, path)
        file = InputFile(opener, printable(entry.path), SOURCE, self._job.zero)
        events, in_photo = Events(), []
        for event, subject in self._read(entry, file):
            events.append(event)
            if self._artist and isinstance(subject, Sighting) and subject.track:
                self._artist.video_frame(path, subject)
            elif isinstance(subject, Sighting) and not subject.track:
                in_photo.append(subject)
        if self._artist and len(in_photo) == len(events) - 1 and subject is None:
            with suppress(MediaError), file.open() as opened:  # it may have gone meanwhile
                self._artist.photo(path, opened, in_photo)
        return events

    def _read(self, entry: Entry, file: InputFile) -> Iterator[Report]:
        """Whatever goes wrong with a file is that file's error, and not the run's."""
        faces = 0
        try:
            for report in read_file(file, self._recogniser, ANY_SOURCE, count(1)):
                faces += isinstance(report.event, Identity)
                if isinstance(report.subject, MediaError):
                    file.open().close()  # or one whose disk has gone would pass for truncated
                yield report
        except Exception as error:
            cause = _cause_of(error)
            yield Report(failure(entry, cause, faces), MediaError(cause))

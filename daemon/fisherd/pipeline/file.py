"""From a finished file to its events, for the watched folder and `identify` alike."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import BinaryIO, NamedTuple

from fisherd import protocol
from fisherd.config.settings import SourceSettings
from fisherd.domain import Departure, Sighting
from fisherd.errors import MediaError
from fisherd.media.kinds import picture_or_frames
from fisherd.media.pictures import Picture
from fisherd.pipeline.burst import vote_on_burst
from fisherd.pipeline.chain import Recogniser
from fisherd.pipeline.video import VideoPipeline
from fisherd.protocol import File, Identity, Left


@dataclass(frozen=True, slots=True)
class InputFile:
    """A file to read, and what its events are to say about it."""

    open: Callable[[], BinaryIO]
    path: str
    source: str
    time: float  # on the wall clock, at its first frame
    time_is_end: bool = False  # or at its last: a clip arrives after all that it shows
    stale: bool = False
    max_seconds: float | None = None


class Report(NamedTuple):
    """An event, with the sighting, departure or error that it tells of."""

    event: Identity | Left | File
    subject: Sighting | Departure | MediaError | None = None


def _recognise(
    file: InputFile, recogniser: Recogniser, source: SourceSettings, track_numbers: Iterator[int]
) -> Iterator[Sighting | Departure | MediaError]:
    try:
        with file.open() as opened:
            with recogniser.observer.stopwatch("decode"):
                media = picture_or_frames(opened, source.max_fps, file.max_seconds)
                frames = media.grey() if isinstance(media, Picture) else media
            if not isinstance(frames, Iterator):
                yield from recogniser.photo(frames, source)
                return
            pipeline = VideoPipeline(source, track_numbers)
            for frame in frames:
                yield from pipeline.step(frame, recogniser)
            yield from pipeline.finish()
    except MediaError as error:
        yield error


def reports_of(
    file: InputFile, found: Iterable[Sighting | Departure | MediaError]
) -> Iterator[Report]:
    """An event for each sighting and departure, and last the `file` event."""
    zero, faces, error = file.time, 0, None
    if file.time_is_end:
        found = list(found)
        zero -= max((each.last_seconds for each in found if isinstance(each, Departure)), default=0)
    for each in found:
        if isinstance(each, MediaError):
            error = each
            continue
        faces += isinstance(each, Sighting)
        yield Report(protocol.event_for(each, file.source, zero, file.path, stale=file.stale), each)
    cause = str(error) if error else None
    yield Report(File(source=file.source, file=file.path, faces=faces, error=cause), error)


def read_file(
    file: InputFile, recogniser: Recogniser, source: SourceSettings, track_numbers: Iterator[int]
) -> Iterator[Report]:
    """A picture's or a video's events. A file that cannot be read says so in the last."""
    return reports_of(file, _recognise(file, recogniser, source, track_numbers))


def as_one_burst(
    files: Sequence[tuple[InputFile, list[Report]]],
    recogniser: Recogniser,
    track_numbers: Iterator[int],
) -> list[list[Report]]:
    """Each file's reports, after the photos among them have voted: one event for each person."""
    stills = [
        [seen for _, seen in reports if isinstance(seen, Sighting) and not seen.track]
        for _, reports in files
    ]
    voted = vote_on_burst(stills, recogniser, track_numbers)
    return [
        list(reports_of(file, after)) if before else reports
        for (file, reports), before, after in zip(files, stills, voted, strict=True)
    ]

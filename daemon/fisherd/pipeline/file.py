"""From a finished file to what it shows, for the watched folder and `identify` alike."""

from collections.abc import Iterator
from typing import BinaryIO

from fisherd.config.settings import SourceSettings
from fisherd.errors import UnknownFormatError
from fisherd.media import pictures
from fisherd.pipeline.chain import Recogniser
from fisherd.pipeline.video import Happening, VideoPipeline


def happenings_in(
    file: BinaryIO,
    recogniser: Recogniser,
    source: SourceSettings,
    track_numbers: Iterator[int],
    max_seconds: float | None = None,
) -> Iterator[Happening]:
    with recogniser.observer.stopwatch("decode"):
        try:
            frame = pictures.decode(file)
        except UnknownFormatError:
            frame = None
    if frame:
        yield from recogniser.photo(frame, source)
        return
    from fisherd.media import videos  # FFmpeg costs memory that a folder of photos never needs

    pipeline = VideoPipeline(source, track_numbers)
    for frame in videos.read_file(file, source.max_fps, max_seconds):
        yield from pipeline.step(frame, recogniser)
    yield from pipeline.finish()

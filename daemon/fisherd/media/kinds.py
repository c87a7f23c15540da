"""Whether a file is a picture or a video. It goes by the content, never by the name."""

from collections.abc import Iterator
from typing import BinaryIO

from fisherd.domain import Frame
from fisherd.errors import MediaError, UnknownFormatError
from fisherd.media.pictures import Picture


def may_be_video(file: BinaryIO) -> bool:
    """Whether it begins as no picture does. Nothing is decoded."""
    if file.read(3) == b"\xff\xd8\xff":  # JPEG, the usual case, needs no more
        return False
    try:
        Picture(file)
    except MediaError as error:
        return isinstance(error, UnknownFormatError)
    return False


def picture_or_frames(
    file: BinaryIO, max_fps: float, max_seconds: float | None = None
) -> Picture | Iterator[Frame]:
    """The picture, or the video's frames. A file that is neither raises as those are read."""
    try:
        return Picture(file)
    except UnknownFormatError:
        from fisherd.media import videos  # FFmpeg costs memory that photos never need

        return videos.read_file(file, max_fps, max_seconds)

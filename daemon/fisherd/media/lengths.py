"""About how long a video lasts, without decoding it."""

import os
from typing import BinaryIO

import av

from fisherd.media.videos import open_clip

USUAL_BYTES_A_SECOND = 250_000


def rough_seconds(file: BinaryIO) -> float:
    """The length that it states, or else a guess from its size. 0 if it is no video."""
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    try:
        with open_clip(file) as container:
            return (container.duration or 0) / av.time_base or size / USUAL_BYTES_A_SECOND
    except (av.FFmpegError, OSError):
        return 0.0

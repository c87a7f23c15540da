"""The one decoder of video: files, streams and cameras."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, BinaryIO

import av
import av.container
import numpy as np
from av.video.reformatter import ColorRange
from PIL import Image

from fisherd.domain import Frame, Size
from fisherd.errors import MediaError, TooLargeError
from fisherd.system.offbeat import offbeat

MAX_FRAME_PIXELS = 8192 * 4320
MOST_PIXEL_ASPECT = 4  # either way. Cameras go to about 2.5; more than this is taken for a slip
# Not playlists, which would make FFmpeg open other files and URLs, and not still pictures.
FILE_OPTIONS = {
    "format_whitelist": "mov,matroska,avi,mpeg,mpegts,flv,asf,ogg,h264,hevc,dhav,yuv4mpegpipe",
    "protocol_whitelist": "file",
}
_STATE_THEIR_ASPECT = ("mov", "matroska", "avi", "asf", "ogg", "yuv4mpegpipe")
_EARLY = 1e-3  # seconds; many files round their timestamps to that
_PLAIN_LUMA = ("yuv420p", "yuv422p", "yuv444p", "yuvj420p", "yuvj422p", "yuvj444p", "nv12", "gray")


def _moments_passed(seconds: float, per_second: float) -> int:
    """Each interval has one moment, at an irregular place in it, when a frame falls due."""
    interval, share = divmod((seconds + _EARLY) * per_second, 1)
    return int(interval) + (share >= offbeat(int(interval)))


class RateCap:
    """Picks frames by their own timestamps, so a file gives the same ones every time."""

    def __init__(self, per_second: float) -> None:
        self._per_second = per_second
        self._served: int | None = None

    def admits(self, seconds: float) -> bool:
        passed = _moments_passed(seconds, self._per_second)
        # Two moments can fall between one frame and the next, so the second is carried over.
        served = passed - 1 if self._served is None else max(self._served, passed - 2)
        self._served = min(served + 1, passed)
        return served < passed


def open_input(
    place: str | BinaryIO, options: dict[str, str], *, skip_frame: str = "default", **more: Any
) -> av.container.InputContainer:
    # FFmpeg decodes a little as it opens.
    probing = {"max_pixels": str(MAX_FRAME_PIXELS), "skip_frame": skip_frame}
    container: av.container.InputContainer = av.open(
        place, "r", options=probing, container_options=options, **more
    )
    return container


def open_clip(file: str | BinaryIO) -> av.container.InputContainer:
    """A video file. Its first key frame tells all that is needed."""
    return open_input(file, FILE_OPTIONS, skip_frame="nokey")


def pixel_aspect(stream: av.VideoStream) -> float:
    """The width over the height of a pixel, in the frame that was decoded last."""
    # Such a container's word overrules the codec's. In others it is only the first frame's.
    stated = stream.container.format.name.startswith(_STATE_THEIR_ASPECT)
    ratio = (stated and stream.sample_aspect_ratio) or stream.codec_context.sample_aspect_ratio
    aspect = float(ratio or 1)
    return aspect if 1.02 < max(aspect, 1 / aspect) <= MOST_PIXEL_ASPECT else 1.0


def _geometry(decoded: av.VideoFrame, aspect: float) -> tuple[int, Size | None]:
    """The quarter turns that set it upright, and its size then, if it has to be stretched.

    The shorter side of each pixel is stretched, so no detail is lost.
    """
    turns = round(decoded.rotation / 90) % 4  # phones store their videos sideways
    if aspect == 1:
        return turns, None
    width, height = decoded.width * max(aspect, 1), decoded.height / min(aspect, 1)
    fit = min(1, (MAX_FRAME_PIXELS / (width * height)) ** 0.5)
    width, height = max(1, round(fit * width)), max(1, round(fit * height))
    return turns, (height, width) if turns % 2 else (width, height)


def to_frame(decoded: av.VideoFrame, seconds: float, aspect: float = 1.0) -> Frame:
    """Make an upright grey frame. The luma plane is used in place where it can be.

    `aspect` is the stream's `pixel_aspect`. The frame only notes it, so this stays cheap.
    """
    turns, stretch_to = _geometry(decoded, aspect)
    in_colour = partial(to_colour, decoded, aspect)
    if decoded.format.name not in _PLAIN_LUMA:
        decoded = decoded.reformat(format="gray", dst_color_range=ColorRange.JPEG)
    name, plane = decoded.format.name, decoded.planes[0]
    rows = np.frombuffer(plane, np.uint8).reshape(-1, plane.line_size)  # type: ignore[call-overload]
    image = rows[: decoded.height, : decoded.width]
    if turns:
        image = np.ascontiguousarray(np.rot90(image, turns))
    full = decoded.color_range == ColorRange.JPEG or name == "gray" or name.startswith("yuvj")
    return Frame(
        image, 1, seconds, limited_range=not full, stretch_to=stretch_to, in_colour=in_colour
    )


def to_colour(decoded: av.VideoFrame, aspect: float = 1.0) -> Image.Image:
    """Upright and with square pixels: the picture in which `to_frame`'s faces are found."""
    turns, size = _geometry(decoded, aspect)
    picture = decoded.to_image()
    if turns:
        picture = picture.rotate(90 * turns, expand=True)
    return picture.resize(size) if size else picture


def video_stream(container: av.container.InputContainer) -> av.VideoStream:
    if not container.streams.video:
        raise MediaError("there is no video in it")
    stream = container.streams.video[0]
    if stream.codec_context is None:
        raise MediaError("its video codec is not supported")
    stream.codec_context.thread_count = 1
    stream.codec_context.options["max_pixels"] = str(MAX_FRAME_PIXELS)
    width, height = stream.codec_context.width, stream.codec_context.height
    if width * height > MAX_FRAME_PIXELS:
        raise TooLargeError(f"too large: its frames are {width}x{height}")
    return stream


def packets_to_decode(
    container: av.container.InputContainer, stream: av.VideoStream, max_fps: float
) -> Iterator["av.Packet[av.VideoStream]"]:
    return sparing(container.demux(stream), stream, max_fps)


def sparing(
    packets: Iterable["av.Packet[av.VideoStream]"], stream: av.VideoStream, max_fps: float
) -> Iterator["av.Packet[av.VideoStream]"]:
    """A file's packets. Those that `RateCap` will pass over are decoded only if others need them.

    Only for H.264: in H.265 a frame that is marked as unneeded may still serve a higher layer.
    """
    codec, first = stream.codec_context, None
    frame_seconds = 1 / float(stream.guessed_rate or max_fps)
    can_spare = codec.name == "h264" and frame_seconds * max_fps <= 0.5
    for packet in packets:
        is_due = True
        if can_spare and packet.pts is not None and packet.time_base:
            first = packet.pts if first is None else first
            seconds = (packet.pts - first) * float(packet.time_base)
            passed = _moments_passed(seconds, max_fps)
            # Due if the last few frames have had as many moments, so that one is left for this.
            is_due = any(
                passed - _moments_passed(seconds - back * frame_seconds - _EARLY, max_fps) >= back
                for back in (1, 2, 3)
            )
        codec.skip_frame = "DEFAULT" if is_due else "NONREF"
        yield packet


class Clock:
    """Each frame's time from the first. It never goes back, nor forward by over `longest_step`."""

    def __init__(self, stream: av.VideoStream, longest_step: float = 30.0) -> None:
        self.seconds, self._usual_step = 0.0, 1 / float(stream.guessed_rate or 25)
        self._longest_step = longest_step
        self._last: float | None = None

    def advance(self, frame: av.VideoFrame) -> float:
        stamp = frame.time
        if stamp is None:  # some formats stamp only some frames, and a raw stream none
            stamp = (self._last or 0.0) + self._usual_step
        if self._last is not None:
            step = stamp - self._last
            self.seconds += step if 0 < step < self._longest_step else self._usual_step
        self._last = stamp
        return self.seconds


def decode(packets: Iterable["av.Packet[av.VideoStream]"]) -> Iterator[av.VideoFrame]:
    failures = 0
    for packet in packets:
        try:
            frames = packet.decode()
        except av.InvalidDataError:  # a lost packet spoils frames until the next key frame
            if (failures := failures + 1) > 250:
                raise
            continue
        while frames:  # so that none is kept here once it is passed on
            failures = 0
            yield frames.pop(0)


def decoded_frames(
    stream: av.VideoStream, packets: Iterable["av.Packet[av.VideoStream]"]
) -> Iterator[tuple[av.VideoFrame, float]]:
    """Each frame, and its time from the first on a clock that never jumps."""
    clock = Clock(stream)
    return ((frame, clock.advance(frame)) for frame in decode(packets))

"""The one decoder of video: files, streams and cameras."""

from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO

import av
import av.container
import numpy as np
from av.video.reformatter import ColorRange

from fisherd.domain import Frame
from fisherd.errors import MediaError, TooLargeError, UnknownFormatError
from fisherd.system.offbeat import offbeat

MAX_FRAME_PIXELS = 8192 * 4320
# Not playlists, which would make FFmpeg open other files and URLs, and not still pictures.
FILE_OPTIONS = {
    "format_whitelist": "mov,matroska,avi,mpeg,mpegts,flv,asf,ogg,h264,hevc,dhav,yuv4mpegpipe",
    "protocol_whitelist": "file",
}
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
    place: str | BinaryIO, options: dict[str, str], **more: Any
) -> av.container.InputContainer:
    # Cameras write titles that are not UTF-8. Python 3.11's last PyAV must be told to bear it.
    if av.__version__.startswith("18."):
        more["metadata_errors"] = "replace"
    container: av.container.InputContainer = av.open(place, "r", container_options=options, **more)
    return container


def to_frame(decoded: av.VideoFrame, seconds: float) -> Frame:
    """Make an upright grey frame. The luma plane is used in place where it can be."""
    if decoded.format.name not in _PLAIN_LUMA:
        decoded = decoded.reformat(format="gray", dst_color_range=ColorRange.JPEG)
    name, plane = decoded.format.name, decoded.planes[0]
    rows = np.frombuffer(plane, np.uint8).reshape(-1, plane.line_size)  # type: ignore[call-overload]
    image = rows[: decoded.height, : decoded.width]
    if turns := round(decoded.rotation / 90):  # phones store their videos sideways
        image = np.ascontiguousarray(np.rot90(image, turns))
    full = decoded.color_range == ColorRange.JPEG or name == "gray" or name.startswith("yuvj")
    return Frame(image, 1, seconds, limited_range=not full)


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
    """A file's packets. Those that `RateCap` will pass over are decoded only if others need them.

    Only for H.264: in H.265 a frame that is marked as unneeded may still serve a higher layer.
    """
    codec, first = stream.codec_context, None
    frame_seconds = 1 / float(stream.guessed_rate or max_fps)
    can_spare = codec.name == "h264" and frame_seconds * max_fps <= 0.5
    for packet in container.demux(stream):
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


def decoded_frames(
    stream: av.VideoStream, packets: Iterable["av.Packet[av.VideoStream]"]
) -> Iterator[tuple[av.VideoFrame, float]]:
    """Each frame, and its time from the first on a clock that never jumps."""
    seconds, last, usual_step, failures = 0.0, None, 1 / float(stream.guessed_rate or 25), 0
    for packet in packets:
        try:
            frames = packet.decode()
        except av.InvalidDataError:  # a lost packet spoils frames until the next key frame
            if (failures := failures + 1) > 250:
                raise
            continue
        for frame in frames:
            stamp, failures = frame.time or 0.0, 0
            if last is not None:
                seconds += stamp - last if 0 < stamp - last < 30 else usual_step
            last = stamp
            yield frame, seconds


def read_file(file: BinaryIO, max_fps: float, max_seconds: float | None = None) -> Iterator[Frame]:
    """The frames worth analysing. A file that is cut short raises once they run out."""
    file.seek(0)
    try:
        container = open_input(file, FILE_OPTIONS)
    except (av.FFmpegError, OSError):
        raise UnknownFormatError("not a picture or video in a known format, or cut short") from None
    with container:
        cap, stream, seconds = RateCap(max_fps), video_stream(container), None
        promised = _stated_seconds(container)
        try:
            packets = packets_to_decode(container, stream, max_fps)
            for decoded, seconds in decoded_frames(stream, packets):
                if max_seconds and max(seconds, promised) > max_seconds:
                    raise TooLargeError(f"too long: a clip may last {max_seconds:.0f} s")
                if cap.admits(seconds):
                    yield to_frame(decoded, seconds)
        except av.FFmpegError as error:
            raise MediaError(f"the video is truncated or damaged: {error.strerror}") from None
        slack = 0.25 + 2 / float(stream.average_rate or 25) + 1.5 * (len(container.streams) > 1)
        if seconds is None or seconds < promised - slack:
            raise MediaError("the video is truncated: it ends before its stated length")


def _stated_seconds(container: av.container.InputContainer) -> float:
    stream = container.streams.video[0]
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    return max(0, (container.duration or 0) - (container.start_time or 0)) / av.time_base

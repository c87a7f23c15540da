"""Reading a video file to its end, in the memory that all the decoders share."""

import time
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import count, dropwhile, islice
from typing import BinaryIO, NamedTuple, cast

import av
import av.container
from av.video.frame import PictureType

from fisherd.domain import Frame
from fisherd.errors import MediaError, UnknownFormatError
from fisherd.media import memory, videos

LONGEST_GAP = 7 * 86400.0  # in the timestamps. A greater one is a clock that was set


class _Place(NamedTuple):
    """How to find a frame again: decode from a packet, and count from the frame that it gives."""

    packet: int = 0
    stamp: int | None = None  # that frame's; None at the file's start
    frames_done: int = 0


def _decoder_bytes(stream: av.VideoStream) -> int:
    """Its reference frames with their motion vectors, the frame at work, and the one handed on."""
    codec = stream.codec_context
    if codec.name in ("vp9", "av1"):
        frames = 8
    elif codec.name == "hevc":  # it does not tell, but this is what encoders choose
        frames = codec.reorder_depth + 3
    else:
        frames = max(codec.refs, codec.reorder_depth, 2)
    bits = codec.format.padded_bits_per_pixel if codec.format else 12
    size = int(codec.width * codec.height * (bits / 8 + 0.5) * (frames + 3))
    memory.check(size, f"this video of {codec.width}x{codec.height}")
    return size


def _stated_seconds(container: av.container.InputContainer) -> float:
    stream = container.streams.video[0]
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    return max(0, (container.duration or 0) - (container.start_time or 0)) / av.time_base


class _Clip:
    """A file's decoded frames. It can give up its decoder, and go on later from the same frame."""

    def __init__(self, file: BinaryIO, max_fps: float) -> None:
        self._file, self._max_fps, self._place = file, max_fps, _Place()
        self._keys: deque[_Place] = deque(maxlen=32)  # the key packets that were read last
        self._frames: Iterator[av.VideoFrame] | None = self._open()
        container, stream = self._container, self._stream
        self.clock, self.aspect = videos.Clock(stream, LONGEST_GAP), 1.0
        slack = 0.25 + 2 / float(stream.average_rate or 25) + 1.5 * (len(container.streams) > 1)
        self._least_seconds = _stated_seconds(container) - slack
        self._picture_ends: float | None = None
        self._sound_ends = 0.0
        self._room = memory.Room(_decoder_bytes(stream), self._vacate)

    def next_frame(self) -> av.VideoFrame | None:
        """The next one, which `clock` and `aspect` then describe. None at the end."""
        with self._room:
            self._frames = self._frames or self._resume()
            if not (frame := next(self._frames, None)):
                return None
            self._room.size = _decoder_bytes(self._stream)
            self.aspect = videos.pixel_aspect(self._stream)
        if frame.key_frame and frame.pict_type == PictureType.I:
            self._place = next((key for key in self._keys if key.stamp == frame.pts), self._place)
        self._place = self._place._replace(frames_done=self._place.frames_done + 1)
        shown_for = float(frame.duration * frame.time_base) if frame.time_base else 0.0
        self._picture_ends = self.clock.advance(frame) + shown_for
        return frame

    def is_whole(self) -> bool:
        if self._picture_ends is None:
            return False
        return max(self._picture_ends, self._sound_ends) >= self._least_seconds

    def close(self) -> None:
        self._room.close()

    def _open(self) -> Iterator[av.VideoFrame]:
        self._file.seek(0)
        try:
            self._container = videos.open_clip(self._file)
        except (av.FFmpegError, OSError):
            message = "not a picture or video in a known format, or cut short"
            raise UnknownFormatError(message) from None
        self._stream = videos.video_stream(self._container)
        packets = videos.sparing(self._packets(), self._stream, self._max_fps)
        return videos.decode(islice(packets, self._place.packet, None))

    def _packets(self) -> Iterator["av.Packet[av.VideoStream]"]:
        container, stream, numbers = self._container, self._stream, count()
        # Only MP4 and MOV surely state the picture's own length. Others may state the sound's.
        streams = (stream,) if "mov" in container.format.name else tuple(container.streams)
        start = (container.start_time or 0) / av.time_base
        for packet in container.demux(streams):
            if packet.stream is stream:
                number = next(numbers)
                if packet.is_keyframe and packet.pts is not None:
                    self._keys.appendleft(_Place(number, packet.pts))
                yield cast("av.Packet[av.VideoStream]", packet)
            elif packet.pts is not None and packet.time_base:
                ends = float((packet.pts + (packet.duration or 0)) * packet.time_base) - start
                self._sound_ends = max(self._sound_ends, ends)

    def _vacate(self) -> None:
        if self._frames:
            self._frames = None
            self._container.close()
            del self._container, self._stream

    def _resume(self) -> Iterator[av.VideoFrame]:
        began, (_, stamp, done) = time.monotonic(), self._place
        frames = self._open()
        if stamp is not None:
            frames = dropwhile(lambda frame: frame.pts != stamp, frames)
        deque(islice(frames, done), maxlen=0)
        self._room.prolong(4 * (time.monotonic() - began))  # so that most of a turn is progress
        return frames


def read_file(file: BinaryIO, max_fps: float) -> Generator[Frame]:
    """The frames worth analysing. A file that is cut short raises once they run out."""
    cap = videos.RateCap(max_fps)
    try:
        with closing(_Clip(file, max_fps)) as clip:
            while decoded := clip.next_frame():
                seconds = clip.clock.seconds
                if cap.admits(seconds):
                    yield videos.to_frame(decoded, seconds, clip.aspect)
                del decoded
            if not clip.is_whole():
                raise MediaError("the video is truncated: it ends before its stated length")
    except av.FFmpegError as error:
        raise MediaError(f"the video is truncated or damaged: {error.strerror}") from None

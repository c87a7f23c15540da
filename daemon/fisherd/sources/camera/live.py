"""Decoding live video: keeping up with it, and picking the frames to analyse."""

import random
import threading
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import replace
from typing import cast

import av
import av.container

from fisherd.errors import MediaError, TooLargeError
from fisherd.media.videos import (
    RateCap,
    decoded_frames,
    pixel_aspect,
    to_frame,
    video_stream,
)
from fisherd.sources.camera import causes
from fisherd.sources.camera.causes import CameraError
from fisherd.sources.camera.feed import Feed, Shot
from fisherd.sources.camera.health import DamageDetector, LagDetector
from fisherd.sources.camera.link import READ_SECONDS

QUICK_START = {"analyzeduration": "500000", "fpsprobesize": "0", "probesize": "1000000"}
MUTE_DOUBT_SECONDS = 5.0


def shot_of(
    stream: av.VideoStream, decoded: av.VideoFrame, seconds: float, *, is_due: bool = True
) -> Shot:
    return Shot(to_frame(decoded, seconds, pixel_aspect(stream)), decoded.pts, is_due)


class SpacedCap:
    """A `RateCap` that leaves the workers time between two frames."""

    def __init__(self, per_second: float) -> None:
        self._cap, self._least_gap = RateCap(per_second), 0.4 / per_second
        # On one clock, every camera's frame would fall due at the same moments.
        self._offset = random.uniform(0, 10_000)
        self._admitted_at = float("-inf")

    def admits(self, now: float) -> bool:
        if now - self._admitted_at < self._least_gap or not self._cap.admits(now + self._offset):
            return False
        self._admitted_at = now
        return True


def _copy_of(packet: "av.Packet[av.VideoStream]") -> "av.Packet[av.VideoStream]":
    """Copy a packet out of the driver's memory, which is freed when the device is closed."""
    copy = cast("av.Packet[av.VideoStream]", av.Packet(bytes(packet)))
    copy.stream, copy.pts, copy.dts = packet.stream, packet.pts, packet.dts
    return copy


class LiveVideo(Feed):
    """Video that arrives as it is filmed."""

    def __init__(
        self, container: av.container.InputContainer, max_fps: float, stop: threading.Event
    ) -> None:
        self._container, self._cap, self._stop = container, SpacedCap(max_fps), stop
        try:
            self._stream = video_stream(container)
        except TooLargeError:
            raise
        except MediaError:
            cause = causes.UNSUPPORTED_CODEC if container.streams.video else causes.NO_VIDEO
            raise CameraError(cause) from None
        # Where each frame stands alone, those over the cap need not even be decoded.
        self._alone = self._stream.codec_context.name in ("mjpeg", "rawvideo")
        self._unanswered = 0  # packets since the decoder last gave a frame

    def shots(self, count: Callable[[bool], None]) -> Generator[Shot]:
        # H.265's decoder marks nothing as corrupt. It only keeps back frames that it cannot make.
        is_mute = self._stream.codec_context.name == "hevc"
        damage, has_begun = DamageDetector(MUTE_DOUBT_SECONDS * is_mute), False
        with closing(self._packets(count)) as packets:
            for decoded, seconds in decoded_frames(self._stream, packets):
                now = time.monotonic()
                is_due = self._alone or self._cap.admits(now)
                shot = shot_of(self._stream, decoded, self._filmed_at(now), is_due=is_due)
                is_key = self._alone or decoded.key_frame
                is_corrupt = decoded.is_corrupt or (is_mute and has_begun and self._kept_back())
                self._unanswered, has_begun = 0, True
                if damage.is_damaged(seconds, is_key=is_key, is_corrupt=is_corrupt):
                    shot = shot._replace(frame=replace(shot.frame, damaged=True))
                yield shot

    def _filmed_at(self, now: float) -> float:
        """When the frame that has just been decoded was filmed, on the monotonic clock."""
        return now

    def _kept_back(self) -> bool:
        """Whether more packets went without a frame than reordering explains."""
        return self._unanswered > 1 + self._stream.codec_context.reorder_depth

    def _packets(self, count: Callable[[bool], None]) -> Generator["av.Packet[av.VideoStream]"]:
        is_device = "v4l2" in self._container.format.name
        for packet, dropped in self._arrivals():
            if self._stop.is_set():
                return
            count(dropped)
            if not dropped and (not self._alone or self._cap.admits(time.monotonic())):
                self._unanswered += 1
                yield _copy_of(packet) if is_device else packet

    def _arrivals(self) -> Iterator[tuple["av.Packet[av.VideoStream]", bool]]:
        """Each packet, and whether it must be dropped to keep up."""
        lag, asked_at, has_begun = LagDetector(), time.monotonic(), False
        for packet in self._container.demux(self._stream):
            now = time.monotonic()
            if has_begun and now - asked_at >= READ_SECONDS:
                raise TimeoutError  # FFmpeg hands over an old frame as it times out
            dropped = lag.must_skip(_stamp(packet), now, now - asked_at, is_key=packet.is_keyframe)
            yield packet, dropped
            asked_at, has_begun = time.monotonic(), True


class SegmentedVideo(LiveVideo):
    """Video that arrives some seconds at a time, and is played at its own speed."""

    def __init__(
        self,
        container: av.container.InputContainer,
        max_fps: float,
        stop: threading.Event,
        delay: Callable[[], float],
    ) -> None:
        """`delay` gives the age of the video that is being played."""
        super().__init__(container, max_fps, stop)
        self._delay, self._last_filmed_at = delay, float("-inf")

    def _filmed_at(self, now: float) -> float:
        # The delay differs from one segment to the next, and time must not run backwards.
        self._last_filmed_at = max(now - self._delay(), self._last_filmed_at + 0.001)
        return self._last_filmed_at

    def _arrivals(self) -> Iterator[tuple["av.Packet[av.VideoStream]", bool]]:
        due, last = 0.0, None
        for packet in self._container.demux(self._stream):
            now, stamp = time.monotonic(), _stamp(packet)
            step = stamp - last if last is not None and 0 < stamp - last < 2 else 0
            # A little fast, so that a late segment does not delay all those after it.
            due, last = max(due + 0.98 * step, now - 0.1), stamp
            self._stop.wait(due - now)
            yield packet, False


def _stamp(packet: "av.Packet[av.VideoStream]") -> float:
    return float((packet.dts or 0) * (packet.time_base or 0))

"""An HTTP address: still pictures, a playlist or a stream. FFmpeg gets its bytes, never a URL."""

import re
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import chain
from typing import BinaryIO, cast

import av
import av.container

from fisherd.media.videos import FILE_OPTIONS, open_input
from fisherd.sources.camera import causes, hls, stills
from fisherd.sources.camera.address import Address
from fisherd.sources.camera.causes import CameraError
from fisherd.sources.camera.client import Client, Reply
from fisherd.sources.camera.feed import Feed
from fisherd.sources.camera.link import READ_SECONDS, Link
from fisherd.sources.camera.live import QUICK_START, LiveVideo, SegmentedVideo

_OPTIONS = QUICK_START | {
    "format_whitelist": FILE_OPTIONS["format_whitelist"] + ",mpjpeg,mjpeg,jpeg_pipe",
    "protocol_whitelist": "none",
}
_WALL_CLOCK = {"use_wallclock_as_timestamps": "1"}  # MJPEG has no timestamps of its own
_PICTURE = re.compile(rb"\xff\xd8\xff|\x89PNG|GIF8|BM|RIFF....WEBP", re.DOTALL)
_SECOND_JPEG = re.compile(rb"\xff\xd9\s*\xff\xd8\xff")
_PLAYLIST = re.compile(rb"(\xef\xbb\xbf)?#EXTM3U")
_MARKUP = re.compile(rb"(\xef\xbb\xbf)?\s*<")
_CHUNK = 65_536


class _Pipe:
    """A file that FFmpeg reads. A fault ends it, and is kept, since PyAV would print it."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._rest = filter(None, chunks), memoryview(b"")
        self.fault: Exception | None = None

    def read(self, size: int) -> bytes:
        if not self._rest and not self.fault:
            try:
                self._rest = memoryview(next(self._chunks, b""))
            except Exception as error:
                self.fault = error
        part, self._rest = self._rest[:size], self._rest[size:]
        return bytes(part)


@contextmanager
def _demuxed(
    chunks: Iterator[bytes], options: dict[str, str], kind: str | None = None
) -> Iterator[av.container.InputContainer]:
    pipe = _Pipe(chunks)
    try:
        try:
            container = open_input(cast("BinaryIO", pipe), options, format=kind)
        except av.FFmpegError:
            raise CameraError(causes.NOT_VIDEO) from None
        with container:
            yield container
    finally:
        if pipe.fault:
            raise pipe.fault


def _first_picture(reply: Reply, start: bytes) -> tuple[bytes, bool]:
    """The body, and whether it ended. Some cameras send JPEG after JPEG with nothing between."""
    data = bytearray(start)
    while reply.response.length is None and len(data) <= stills.MAX_BYTES:
        if not (part := reply.response.read1(_CHUNK)):
            break
        data += part
        if _SECOND_JPEG.search(data, max(0, len(data) - len(part) - 8)):
            return bytes(data), False
    return reply.body(stills.MAX_BYTES, bytes(data)), True


@contextmanager
def open_http(address: Address, link: Link, max_fps: float) -> Iterator[Feed]:
    with closing(Client(link, address)) as client:
        asked_at = time.monotonic()
        reply = client.ask(address)
        # Cameras label their pictures in all sorts of ways, so the bytes decide.
        start, label = reply.response.read(16), reply.response.headers.get_content_type()
        is_still, kind = False, "mpjpeg" if label.startswith("multipart/") else None
        if _PICTURE.match(start):
            (start, is_still), kind = _first_picture(reply, start), "mjpeg"
        if is_still:
            if reply.address.user:
                address = replace(address, passwords=reply.address.passwords)
            yield stills.Stills(client, address, start, time.monotonic() - asked_at, max_fps)
        elif _PLAYLIST.match(start):
            playlist = hls.live_playlist(client, reply, start)
            link.pause = playlist.longest_pause + 2 * hls.RELOAD_SECONDS
            link.wait_at_most(READ_SECONDS)
            video = hls.NewVideo(client, playlist)
            with _demuxed(iter(video), _OPTIONS) as container:
                yield SegmentedVideo(container, max_fps, link.stop, lambda: video.delay)
        elif _MARKUP.match(start) or (
            label == "text/html" and not start.lstrip().startswith(b"--")
        ):
            raise CameraError(causes.WEB_PAGE)
        else:
            chunks = chain([start], iter(lambda: reply.response.read1(_CHUNK), b""))
            with _demuxed(chunks, _OPTIONS | _WALL_CLOCK, kind) as container:
                yield LiveVideo(container, max_fps, link.stop)

"""Opening a camera, a stream or a video file, without ever showing its password."""

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial

import av.container

from fisherd.config.settings import SourceSettings
from fisherd.errors import MediaError
from fisherd.media.videos import open_clip, open_input
from fisherd.sources.camera.address import parse
from fisherd.sources.camera.feed import Feed
from fisherd.sources.camera.link import Link
from fisherd.sources.camera.live import LiveVideo
from fisherd.sources.camera.over_http import open_http
from fisherd.sources.camera.over_rtsp import Player


def address_of(source: SourceSettings) -> str:
    """The path or URL. It may hold a password, so it must not be shown."""
    if source.kind == "camera" and source.input.isdecimal():
        return f"/dev/video{source.input}"
    if source.kind != "stream":
        return os.path.abspath(source.input)
    return parse(source).url_with_login


def open_file(path: str) -> av.container.InputContainer:
    if not os.path.isfile(path):
        raise MediaError("no such video file")
    try:
        return open_clip(path)
    except ValueError:
        raise MediaError("not a video; for photos, give their folder") from None


@contextmanager
def _open_device(source: SourceSettings, link: Link) -> Iterator[Feed]:
    # The driver gives the nearest size that it has.
    with open_input(address_of(source), {"video_size": "640x480"}, format="v4l2") as container:
        yield LiveVideo(container, source.max_fps, link.stop)


def opener_of(source: SourceSettings, link: Link) -> Callable[[], AbstractContextManager[Feed]]:
    """What opens this live camera, at each attempt."""
    if source.kind != "stream":
        return partial(_open_device, source, link)
    address = parse(source)
    if address.scheme.startswith("http"):
        return partial(open_http, address, link, source.max_fps)
    return Player(address, link, source).open

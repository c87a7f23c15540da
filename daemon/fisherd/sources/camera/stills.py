"""A camera that gives one picture for each request, made to look like slow video."""

import io
import time
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from http.client import HTTPException

from PIL.Image import Image

from fisherd.errors import MediaError, TooLargeError
from fisherd.media import pictures
from fisherd.sources.camera import causes
from fisherd.sources.camera.address import Address
from fisherd.sources.camera.causes import CameraError
from fisherd.sources.camera.client import Client
from fisherd.sources.camera.feed import Feed, Shot
from fisherd.sources.camera.link import READ_SECONDS

MAX_BYTES = 30_000_000
POLL_SECONDS = 0.5
# A vote needs several looks, so a picture is shown again while the next one is awaited.
SHOW_EVERY, SHOW_FOR = 0.25, 2.0
FAILURES_BORNE = 2  # in a row; small cameras often turn a request away


class Stills(Feed):
    def __init__(
        self, client: Client, address: Address, first: bytes, took: float, max_fps: float
    ) -> None:
        """`first` is the picture that `address` gave, in `took` seconds."""
        self._client, self._address = client, address
        self._interval = max(POLL_SECONDS, 1 / max_fps)
        self._show_for = SHOW_FOR if max_fps * SHOW_EVERY >= 1 else SHOW_EVERY  # or only once
        self._data, self._shot, self._took = first, _decode(first), took
        self._asked_at = time.monotonic()

    def shots(self, count: Callable[[bool], None]) -> Generator[Shot]:
        link = self._client.link
        with ThreadPoolExecutor(1, "stills") as fetcher:
            try:
                shot, coming, came_at = self._shot, None, time.monotonic()
                while not link.stop.is_set():
                    if (now := time.monotonic()) - came_at < self._show_for:
                        yield shot._replace(frame=replace(shot.frame, seconds=now))
                    if coming is None:
                        count(False)
                        link.pause = max(self._interval, self._took) + 2
                        coming = fetcher.submit(self._fetch)
                    link.stop.wait(SHOW_EVERY)
                    if coming.done():
                        shot, coming, came_at = coming.result(), None, time.monotonic()
            finally:
                link.hang_up()

    def _fetch(self) -> Shot:
        link, failures = self._client.link, 0
        rest = max(self._asked_at + self._interval - time.monotonic(), 0)
        while not link.stop.wait(rest):
            self._asked_at = time.monotonic()
            link.wait_at_most(READ_SECONDS + 2 * self._took)
            try:
                data = self._client.ask(self._address).body(MAX_BYTES)
                self._took = time.monotonic() - self._asked_at
                if data != self._data:
                    self._data, self._shot = data, _decode(data)
                return self._shot
            except (MediaError, ConnectionError, HTTPException):
                if (failures := failures + 1) > FAILURES_BORNE:
                    raise
                self._client.close()
                rest = failures * POLL_SECONDS
        raise ConnectionAbortedError


def _decode(data: bytes) -> Shot:
    try:
        return Shot(replace(pictures.decode(io.BytesIO(data)), in_colour=partial(_in_colour, data)))
    except TooLargeError:
        raise
    except MediaError:
        raise CameraError(causes.BROKEN_PICTURE) from None


def _in_colour(data: bytes) -> Image:
    return pictures.decode_colour(io.BytesIO(data))

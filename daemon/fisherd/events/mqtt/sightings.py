"""One source's sightings, each sent just after its own picture."""

import io
import logging
import os
import time
from collections import deque
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from fisherd import protocol
from fisherd.events.mqtt.connection import Connection
from fisherd.events.mqtt.topics import Topics
from fisherd.protocol import Identity

log = logging.getLogger(__name__)

PICTURE_SECONDS = 0.5  # each stays at least this long, so that an automation can copy it
LONGEST_WAIT_SECONDS = 4.0  # for its picture's turn; then a sighting goes without
_FIELDS = ("name", "reason", "seq", "captured_at", "snapshot", "visitor")


def _blank_picture() -> bytes:
    Image.new("L", (64, 48), 128).save(file := io.BytesIO(), "JPEG")
    return file.getvalue()


def _picture_of(event: Identity) -> bytes | None:
    try:
        return Path(event.snapshot).read_bytes() if event.snapshot else None
    except OSError as error:
        log.warning("A sighting goes to MQTT without its picture: %s", error.strerror)
        return None


class _Waiting(NamedTuple):
    event: Identity
    person: str | None
    give_up_at: float


class Sightings:
    def __init__(self, connection: Connection, topics: Topics, source: str) -> None:
        self._connection, self._topics, self._source = connection, topics, source
        self._waiting: deque[_Waiting] = deque()
        self._free_at = self._held_until = 0.0
        self._number: int | None = None  # of the last picture. It rises across restarts too
        self.shown: str | None = None  # the path of the oldest picture since the last erasure

    @property
    def due_at(self) -> float | None:
        """When `send_due` next has something to do, on the monotonic clock."""
        if not self._waiting:
            return None
        first = self._waiting[0]
        turn = min(self._free_at, first.give_up_at) if first.event.snapshot else 0.0
        return max(turn, self._held_until)

    def hold(self, seconds: float) -> None:
        self._held_until = time.monotonic() + seconds

    def add(self, event: Identity, person: str | None) -> None:
        self._waiting.append(_Waiting(event, person, time.monotonic() + LONGEST_WAIT_SECONDS))

    def keep_only(self, names: Collection[str]) -> None:
        """Drop the waiting sightings whose name is no longer one of these."""
        self._waiting = deque(w for w in self._waiting if not w.event.name or w.event.name in names)

    def send_due(self, *, everything: bool = False) -> None:
        while (due_at := self.due_at) is not None and (everything or due_at <= time.monotonic()):
            event, person, _ = self._waiting.popleft()
            picture = self._send_picture(event) if time.monotonic() >= self._free_at else None
            self._send_sighting(event, person, picture)

    def _send_sighting(
        self, event: Identity | None, person: str | None = None, picture: int | None = None
    ) -> None:
        sighting = {"event_type": event and event.verdict, "source": self._source}
        sighting |= {name: event and getattr(event, name) for name in _FIELDS}
        payload = protocol.encode(sighting | {"person": person, "picture": picture})
        self._connection.publish(self._topics.state("sighting", self._source), payload)

    def _send_picture(self, event: Identity) -> int | None:
        if not (event.snapshot and (jpeg := _picture_of(event))):
            return None
        self._number = event.seq if self._number is None else self._number + 1
        self._show(jpeg, self._number)
        self.shown = self.shown or event.snapshot
        return self._number

    def _describe_picture(self, number: int | None, *, erased: bool = False) -> None:
        details = {"source": self._source, "picture": number, "erased": erased}
        self._connection.publish(
            self._topics.details("picture", self._source), protocol.encode(details)
        )

    def _show(self, jpeg: bytes, number: int | None) -> None:
        # The number changes first: whoever still finds it after copying has the right picture.
        self._describe_picture(number)
        self._connection.publish(self._topics.state("picture", self._source), jpeg)
        self._free_at = time.monotonic() + PICTURE_SECONDS

    def _erase_picture(self) -> None:
        self._show(_blank_picture(), None)
        self._describe_picture(None, erased=True)
        self.shown = None

    def erase_picture_if_gone(self) -> None:
        """Home Assistant is to hold no picture for longer than it is kept here.

        An automation may have copied each one, and erases all its copies at once. So this goes by
        the oldest.
        """
        if self.shown and self._connection.is_up and not os.path.exists(self.shown):
            self._erase_picture()

    def erase(self) -> None:
        """Take the name and the picture out of the entities. This fires no event."""
        self._send_sighting(None)
        self._erase_picture()

"""Putting one daemon's events in order. It has no sockets and no clock."""

from collections import deque
from typing import NamedTuple

from msgspec import Struct

from fisherd import protocol
from fisherd.protocol import Event, Heartbeat, Identity, Left

SILENT_SECONDS = 5.0
CLOCK_DRIFT = 2e-4  # the most that two machines' clocks are taken to run apart


class Position(NamedTuple):
    """The last event handled. With no epoch, `seq` counts in the daemon's present one."""

    epoch: str | None
    seq: int


class Gap(Struct, tag="gap", tag_field="type"):
    """Events after `after` are lost: history has run out, or the epoch changed."""

    endpoint: str
    after: int
    cause: str


class Silence(Struct, tag="silence", tag_field="type"):
    """The daemon has sent nothing for some seconds. The client keeps trying."""

    endpoint: str


Message = Event | Gap | Silence


class Follower:
    def __init__(self, endpoint: str, position: Position | None, now: float) -> None:
        self.endpoint = endpoint
        self.ready: deque[tuple[Message, Position | None]] = deque()
        self.heartbeat: Heartbeat | None = None
        self._position = position  # of the last message in `ready`
        self._newest = 0
        self._joined_after: int | None = None  # events up to this one happened before we came
        self._new_epoch = False
        self._heard_at, self._silent = now, False
        self._offset, self._offset_at, self._beat_time = float("-inf"), now, float("-inf")

    @property
    def missing_since(self) -> int | None:
        """What to ask the replay socket for, if anything."""
        behind = self.heartbeat and self._position and self._position.seq < self._newest
        return self._position.seq if behind and self._position else None

    def live(self, event: Event, now: float) -> None:
        self._heard_at, self._silent = now, False
        is_beat = isinstance(event, Heartbeat)
        last_before = event.seq - (not is_beat)
        if self._joined_after is None:
            self._joined_after = last_before
        epoch, seq = self._position or (event.epoch, last_before)
        if epoch not in (None, event.epoch) or (is_beat and event.seq < seq and not self.heartbeat):
            self.ready.append((Gap(self.endpoint, seq, "the daemon's journal began anew"), None))
            seq, self._newest, self._new_epoch = 0, 0, True
        self._position, self._newest = Position(event.epoch, seq), max(self._newest, event.seq)
        self._set_clock(protocol.seconds_of(event.time), now)
        if isinstance(event, Heartbeat):
            self.heartbeat = event
            self.ready.append((event, self._position))
        elif event.seq == seq + 1:
            self._accept(event)

    def replayed(self, epoch: str, through: int, events: list[tuple[int, Event | None]]) -> None:
        """Take in a replay reply. An event of a type that this version does not know is None."""
        if not self._position or epoch != self._position.epoch:
            return
        for seq, event in [*events, (through + 1, None)]:
            if seq <= self._position.seq:
                continue
            if seq > self._position.seq + 1 and not self._new_epoch:
                gap = Gap(self.endpoint, self._position.seq, "history has run out")
                self.ready.append((gap, Position(epoch, seq - 1)))
            self._position, self._new_epoch = Position(epoch, min(seq, through)), False
            if isinstance(event, Identity | Left):
                event.stale |= seq <= (self._joined_after or 0)
            if event:
                self._accept(event)

    def _accept(self, event: Event) -> None:
        self._position, self._new_epoch = Position(event.epoch, event.seq), False
        self.ready.append((event, self._position))

    def _set_clock(self, sent: float, now: float) -> None:
        """Estimate the daemon's clock from the least delayed message."""
        drifted = self._offset - CLOCK_DRIFT * (now - self._offset_at)
        stepped_back = sent < self._beat_time - 0.5
        self._offset = sent - now if stepped_back else max(drifted, sent - now)
        self._offset_at, self._beat_time = now, sent

    def judge_age(self, message: Message, now: float) -> None:
        if isinstance(message, Identity | Left):
            age = now + self._offset - protocol.seconds_of(protocol.taken_at(message))
            message.stale |= age > (self.heartbeat.max_age if self.heartbeat else 10)

    def fell_silent(self, now: float) -> bool:
        """Return True every few seconds of a silence, and queue one `Silence` as it starts."""
        if now - self._heard_at < SILENT_SECONDS:
            return False
        if not self._silent:
            self.ready.append((Silence(self.endpoint), None))
        self._heard_at, self._silent = now, True
        return True

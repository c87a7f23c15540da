"""The one thread that owns `seq`, the journal's writes and the ZeroMQ sockets."""

import logging
import os
import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field

import msgspec
import zmq

from fisherd import protocol
from fisherd.events.gate import Gate
from fisherd.events.journal import Marks
from fisherd.events.recorder import Recorder
from fisherd.events.sockets import Sockets
from fisherd.protocol import Event, Heartbeat, ReplayReply, ReplayRequest

log = logging.getLogger(__name__)

QUEUED_BATCHES = 256  # then workers wait for the disk


@dataclass(slots=True)
class Batch:
    """Events and marks that commit together. `then` runs once the events are out."""

    events: list[Event]
    marks: Marks = field(default_factory=dict)
    then: Callable[[], None] | None = None
    generation: int | None = None  # the gate's, when the work on these events began


class Publisher(threading.Thread):
    def __init__(
        self, recorder: Recorder, gate: Gate, sockets: Sockets, heartbeat: Callable[[], Heartbeat]
    ) -> None:
        super().__init__(name="publisher", daemon=True)
        self.recorder, self.gate = recorder, gate
        self.listeners: list[Callable[[Event], None]] = []
        self.beat_at = time.monotonic()
        self._sockets, self._heartbeat = sockets, heartbeat
        self._queue: queue.Queue[Batch | Callable[[], None]] = queue.Queue(QUEUED_BATCHES)
        self._wake_fd = os.eventfd(0, os.EFD_NONBLOCK | os.EFD_CLOEXEC)
        self._closing = False

    def submit(self, work: Batch | Callable[[], None]) -> None:
        self._queue.put(work)
        os.eventfd_write(self._wake_fd, 1)

    def call(self, function: Callable[[], None]) -> None:
        """Run it on this thread, after all that was submitted before, and wait."""
        done: Future[None] = Future()

        def run() -> None:
            try:
                function()
                done.set_result(None)
            except Exception as error:  # raised again in the caller
                done.set_exception(error)

        self.submit(run)
        done.result()

    def close(self, timeout: float) -> None:
        self.submit(lambda: setattr(self, "_closing", True))
        self.join(timeout)

    def run(self) -> None:
        poller = zmq.Poller()
        for source in (self._sockets.publish, self._sockets.replay, self._wake_fd):
            poller.register(source, zmq.POLLIN)
        beat_due = 0.0
        while not self._closing:
            ready = dict(poller.poll(max(0, int((beat_due - time.monotonic()) * 1000) + 1)))
            if self._wake_fd in ready:
                os.eventfd_read(self._wake_fd)
                self._drain()
            if self._sockets.replay in ready:
                self._answer()
            if self._sockets.publish in ready and self._sockets.take_subscription():
                self._beat()
            if (now := time.monotonic()) >= beat_due:
                beat_due, self.beat_at = now + 1, now
                self.recorder.maintain()
                self._beat()
        self.recorder.finish()
        self._sockets.close()

    def _drain(self) -> None:
        """Run all queued work. Batches share one commit, so a burst costs few disk flushes."""
        batches: list[Batch] = []
        for _ in range(self._queue.qsize()):
            work = self._queue.get_nowait()
            if isinstance(work, Batch):
                batches.append(work)
            else:
                self._commit(batches)
                batches = []
                work()
        self._commit(batches)

    def _commit(self, batches: list[Batch]) -> None:
        if not batches:
            return
        for batch in batches:
            if batch.generation is not None:
                self.gate.update(batch.events, batch.generation)
        marks = {key: mark for batch in batches for key, mark in batch.marks.items()}
        for event in self.recorder.record([e for batch in batches for e in batch.events], marks):
            self._send(event)
        for batch in batches:
            if batch.then:
                batch.then()

    def _send(self, event: Event) -> None:
        self._sockets.send(protocol.topic(event).encode(), protocol.encode(event))
        for listener in self.listeners:
            try:
                listener(event)
            except Exception:
                log.exception("An event listener failed")

    def _beat(self) -> None:
        heartbeat = self._heartbeat()
        heartbeat.replay = self._sockets.replay_port
        self.recorder.stamp(heartbeat)
        self._send(heartbeat)

    def _answer(self) -> None:
        if (frames := self._sockets.take_request()) is None:
            return
        *envelope, request = frames
        try:
            reply = self.recorder.replay(msgspec.json.decode(request, type=ReplayRequest))
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            reply = ReplayReply(self.recorder.epoch, 0, [], f"bad request: {error}")
        self._sockets.replay.send_multipart([*envelope, protocol.encode(reply)])

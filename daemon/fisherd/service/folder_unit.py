"""A watched folder inside the daemon: each file's events and its done mark commit together."""

import logging
import os
import shutil
import threading
import time
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from fisherd import pictures, protocol
from fisherd.domain import Sighting
from fisherd.errors import MediaError, TooLargeError
from fisherd.events.publisher import Batch
from fisherd.pipeline.burst import vote_on_burst
from fisherd.pipeline.chain import Recogniser
from fisherd.pipeline.video import Happening
from fisherd.service.unit import Shared, Unit
from fisherd.service.workers import Pool
from fisherd.settings import SourceSettings
from fisherd.sources.files import happenings_in
from fisherd.sources.folder import FolderWatcher
from fisherd.sources.ledger import SETTLE_SECONDS, Job, Ledger, Signature, key_of
from fisherd.storage import printable, unused_path

log = logging.getLogger(__name__)

LONGEST_CLIP_SECONDS = 120


@dataclass
class Result:
    job: Job
    happenings: list[Happening] = field(default_factory=list)
    error: str | None = None

    @property
    def mark(self) -> str:
        return self.job.signature.mark(failed=bool(self.error))


class FolderUnit(Unit):
    def __init__(self, name: str, source: SourceSettings, shared: Shared, pool: Pool) -> None:
        super().__init__(name, source, shared, pool)
        settings = shared.keeper.settings
        # Marks follow the folder, not the source's name, which may change.
        self._key = key_of(os.path.abspath(source.input)).hex()
        self.ledger = Ledger(shared.publisher.recorder.marks(self._key), source.burst)
        own = [settings.state, settings.people, *filter(None, [source.move_to])]
        self.thread = self._watcher = FolderWatcher(source, self.ledger, self, shared.stop, own)
        shared.metrics.backlog.labels(name).set_function(lambda: len(self.ledger))
        self._early: dict[int, Batch] = {}
        self._turn, self._turn_lock = 0, threading.Lock()

    def work_is_ready(self) -> None:
        self.pool.schedule(self._work)

    model_changed = work_is_ready

    def marks_changed(self, marks: dict[bytes, str | None]) -> None:
        self.shared.publisher.submit(Batch([], {(self._key, k): mark for k, mark in marks.items()}))

    def _work(self) -> None:
        recogniser = self.shared.keeper.recogniser
        if recogniser is None or self.shared.stop.is_set():
            return
        with self._watcher.lock:
            jobs = self.ledger.take(time.monotonic())
        if not jobs:
            return
        self.work_is_ready()
        turn, batch = jobs[0].turn, Batch([])
        try:
            results = [result for job in jobs if (result := self._read(job, recogniser))]
            if self.source.burst:
                self._vote(results, recogniser)
            batch = self._batch(results)
        finally:
            self._submit(batch, turn)

    def _read(self, job: Job, recogniser: Recogniser) -> Result | None:
        """None if the file is to be tried again."""
        watcher, result, final = self._watcher, Result(job), job.last_try
        real = os.path.realpath(f"{watcher.root}/{job.path}")
        try:
            if not real.startswith(watcher.root + "/"):
                raise MediaError("a link that leads out of the folder")
            with pictures.open_plain_file(Path(real), follow_links=False) as file:
                found = happenings_in(
                    file, recogniser, self.source, self.track_numbers, LONGEST_CLIP_SECONDS
                )
                result.happenings = list(found)
        except MediaError as error:
            result.error, final = str(error), final or isinstance(error, TooLargeError)
        except Exception as error:  # one file must not stop the rest, nor come back for ever
            log.exception("Source %s failed on a file", self.name)
            self.shared.metrics.errors.inc()
            result.error, final = f"internal error: {type(error).__name__}", True
        status = watcher.status_of(job.path)
        changed = status is None or Signature.of(status)[:2] != job.signature[:2]
        if not changed and (final or not result.error):
            return result
        with watcher.lock:
            self.ledger.release(job, None) if changed else self.ledger.retry(job)
        watcher.look_at(job.path, SETTLE_SECONDS)
        return None

    def _vote(self, results: list[Result], recogniser: Recogniser) -> None:
        stills = [
            [h for h in r.happenings if isinstance(h, Sighting) and not h.track] for r in results
        ]
        voted = vote_on_burst(stills, recogniser, self.track_numbers)
        for result, before, after in zip(results, stills, voted, strict=True):
            if before:
                result.happenings = [*after]

    def _batch(self, results: list[Result]) -> Batch:
        events: list[protocol.Event] = []
        for result in results:
            job, path = result.job, printable(result.job.path)
            # A clip arrives after all that it shows.
            length = max((getattr(h, "last_seconds", 0.0) for h in result.happenings), default=0.0)
            events += self.events_for(
                result.happenings, job.captured_at - length, path, stale=job.stale
            )
            faces = sum(isinstance(happening, Sighting) for happening in result.happenings)
            events.append(
                protocol.File(source=self.name, file=path, faces=faces, error=result.error)
            )
            result.happenings = []  # their frames are large, and the batch may have to wait
            if result.error:
                log.warning("Source %s could not read a file: %s", self.name, result.error)
        marks = {(self._key, key_of(result.job.path)): result.mark for result in results}
        return Batch(events, marks, partial(self._committed, results))

    def _submit(self, batch: Batch, turn: int | None) -> None:
        if turn is None:
            self.shared.publisher.submit(batch)
            return
        with self._turn_lock:
            self._early[turn] = batch
            while self._turn in self._early:
                self.shared.publisher.submit(self._early.pop(self._turn))
                self._turn += 1

    def _committed(self, results: list[Result]) -> None:
        self.read_at = time.monotonic()
        for result in results:
            self.frames.inc()
            if not (result.job.stale or result.error):
                self.latency.observe(self.read_at - result.job.arrived)
            self._watcher.finished(result.job, result.mark)

    def dispose_of(self, path: str) -> None:
        """Move or delete a finished file. One that could not be read is never passed here."""
        file = Path(self._watcher.root, path)
        try:
            if self.source.move_to:
                target = unused_path(self.source.move_to / path)
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.move(file, target)
            else:
                file.unlink()
        except OSError as error:
            log.error("Source %s could not clear a finished file: %s", self.name, error.strerror)
            self.shared.metrics.file_errors.labels(self.name).inc()

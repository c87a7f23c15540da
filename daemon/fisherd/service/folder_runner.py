"""A watched folder inside the daemon: each file's events and its done mark commit together."""

import logging
import threading
import time
from dataclasses import dataclass
from functools import partial
from itertools import count

from fisherd import protocol
from fisherd.config.overlaps import unwatched_folders
from fisherd.config.settings import SourceSettings
from fisherd.errors import MediaError, TooLargeError
from fisherd.events.publisher import Batch
from fisherd.media.kinds import may_be_video
from fisherd.media.tree import Tree, Unreadable
from fisherd.pipeline.chain import Recogniser
from fisherd.pipeline.file import InputFile, Report, as_one_burst, read_file, reports_of
from fisherd.service.runner import Runner, Shared
from fisherd.service.workers import Pool
from fisherd.sources.folder import writers
from fisherd.sources.folder.disposal import Disposal
from fisherd.sources.folder.growth import part_of, without_old_visits
from fisherd.sources.folder.ledger import SETTLE_SECONDS, Job, Ledger, key_of, source_of_marks
from fisherd.sources.folder.marks import Failure, Mark, Part
from fisherd.sources.folder.watcher import FolderWatcher
from fisherd.system.file_names import printable

log = logging.getLogger(__name__)

LONGEST_CLIP_SECONDS = 120
# A backlog is read in chunks, which saves commits. A new file waits for one chunk at most.
CHUNK_SECONDS, LARGEST_CHUNK = 0.04, 32


@dataclass
class Result:
    job: Job
    file: InputFile
    reports: list[Report]
    failure: Failure | None = None
    announced: Part | None = None

    @property
    def mark(self) -> str:
        return Mark.of(self.job.signature, self.failure, self.announced).text


class FolderRunner(Runner):
    def __init__(self, name: str, source: SourceSettings, shared: Shared, pool: Pool) -> None:
        super().__init__(name, source, shared, pool)
        settings = shared.reloader.settings
        # Marks follow the folder, not the source's name, which may change.
        self._key = source_of_marks(source.input)
        self.ledger = Ledger(shared.publisher.recorder.marks(self._key), source.burst)
        self._tree = Tree(source.input, skip=unwatched_folders(settings, source))
        failed = shared.metrics.file_errors.labels(name).inc
        disposal = Disposal(name, self._tree.root, source.move_to, settings.people, failed)
        self.thread = self._watcher = FolderWatcher(
            self._tree,
            self.ledger,
            self,
            shared.stop,
            None if source.finished == "keep" else disposal,
        )
        self._chunk_size = 1
        shared.metrics.backlog.labels(name).set_function(lambda: len(self.ledger))
        self._early: dict[int, Batch] = {}
        self._turn, self._turn_lock = 0, threading.Lock()

    def work_is_ready(self) -> None:
        self.pool.schedule(self._work)

    model_changed = work_is_ready

    def cannot_read(self, parts: list[Unreadable]) -> None:
        more = f" (and {len(parts) - 1} more)" if parts[1:] else ""
        problem = f"{more} cannot be read: {parts[0].error.strerror}"
        # A folder may be called after someone, and `forget` cannot erase a log.
        nameless = f"a subfolder{problem}. `fisherd doctor` names it"
        may_name = self.shared.reloader.settings.log_names
        self.went_down(printable(parts[0].path) + problem, None if may_name else nameless)

    def marks_changed(self, marks: dict[bytes, str | None]) -> None:
        self.shared.publisher.submit(Batch([], {(self._key, k): mark for k, mark in marks.items()}))

    def events_are_saved(self) -> bool:
        return self.shared.publisher.recorder.has_saved(self._key)

    def take_lost_marks(self) -> set[str]:
        return self.shared.publisher.recorder.take_lost_marks(self._key)

    def _work(self) -> None:
        generation, recogniser = self.shared.current_model()
        if recogniser is None or self.shared.stop.is_set():
            return
        with self._watcher.lock:
            jobs = self.ledger.take(time.monotonic(), self._chunk_size)
        if not jobs:
            return
        self.work_is_ready()
        turn, batch = jobs[0].turn, Batch([])
        try:
            results = self._read_all(jobs, recogniser)
            if self.source.burst:
                self._vote(results, recogniser)
            batch = self._batch(results, generation)
        finally:
            self._submit(batch, turn)

    def _read_all(self, jobs: list[Job], recogniser: Recogniser) -> list[Result]:
        began = time.monotonic()
        results = [result for job in jobs if (result := self._read(job, recogniser))]
        in_the_time = int(CHUNK_SECONDS * len(jobs) / (time.monotonic() - began))
        self._chunk_size = max(1, min(in_the_time, 2 * self._chunk_size, LARGEST_CHUNK))
        return [result for result in results if not self._requeue_if_unfinished(result)]

    def _wait_for_writer(self, job: Job) -> bool:
        """Queue a clip again if its writer has only paused."""
        now = time.monotonic()
        is_recent = now - job.arrived < writers.OPEN_CLIP_SECONDS
        if not (is_recent and self._watcher.writers.is_open(job.path, job.signature.size)):
            return False
        with self._watcher.lock:
            self.ledger.retry(job, now + writers.ASK_AGAIN_SECONDS)
        self._watcher.look_at(job.path, SETTLE_SECONDS)
        return True

    def _clip_result(
        self, job: Job, file: InputFile, reports: list[Report], recogniser: Recogniser
    ) -> Result:
        old = self._announced_part(job)
        if old and old.size < job.signature.size and part_of(file, old.size) == old:
            reports = without_old_visits(
                file, reports, old, lambda part: read_file(part, recogniser, self.source, count(1))
            )
        return Result(job, file, reports, announced=part_of(file, job.signature.size))

    def _announced_part(self, job: Job) -> Part | None:
        mark = self.ledger.mark_of(job.path)
        return mark.announced if mark else None

    def _read(self, job: Job, recogniser: Recogniser) -> Result | None:
        file = InputFile(
            partial(self._tree.open, job.path),
            printable(job.path),
            self.name,
            job.captured_at,
            time_is_end=True,
            stale=job.stale,
            max_seconds=LONGEST_CLIP_SECONDS,
        )
        failure: Failure = "content"
        try:
            with file.open() as opened:
                is_clip = may_be_video(opened)
            if is_clip and self._wait_for_writer(job):
                return None
            reports = list(read_file(file, recogniser, self.source, self.track_numbers))
            if not isinstance(error := reports[-1].subject, MediaError):
                if is_clip:
                    return self._clip_result(job, file, reports, recogniser)
                return Result(job, file, reports)
            job.last_try |= isinstance(error, TooLargeError)
        except MediaError as refusal:
            failure, error = "access", refusal
        except OSError as fault:
            failure, error = "access", MediaError(f"cannot be read: {fault.strerror}")
        except Exception as bug:  # one file must not stop the rest, nor come back for ever
            log.exception("Source %s failed on a file", self.name)
            self.shared.metrics.errors.inc()
            job.last_try, error = True, MediaError(f"internal error: {type(bug).__name__}")
        # Without what it showed so far: that would be announced again once the file is whole.
        reports = list(reports_of(file, [error]))
        return Result(job, file, reports, failure, self._announced_part(job))

    def _requeue_if_unfinished(self, result: Result) -> bool:
        """True if the file changed while it was read, or may yet be completed."""
        job = result.job
        signature = self._watcher.signature_of(job.path)
        changed = signature is None or signature[:2] != job.signature[:2]
        if not changed and (job.last_try or not result.failure):
            return False
        with self._watcher.lock:
            if changed:
                self.ledger.release(job, None)
            else:
                self.ledger.retry(job)
        self._watcher.look_at(job.path, SETTLE_SECONDS)
        return True

    def _vote(self, results: list[Result], recogniser: Recogniser) -> None:
        files = [(result.file, result.reports) for result in results]
        voted = as_one_burst(files, recogniser, self.track_numbers)
        for result, reports in zip(results, voted, strict=True):
            result.reports = reports

    def _batch(self, results: list[Result], generation: int) -> Batch:
        events: list[protocol.Event] = []
        for result in results:
            if result.failure:
                error = result.reports[-1].subject
                log.warning("Source %s could not read a file: %s", self.name, str(error))
            events += self.store_faces(result.reports, generation)
            result.reports = []  # pictures are large, and a batch may wait
        marks = {(self._key, key_of(result.job.path)): result.mark for result in results}
        return Batch(events, marks, partial(self._committed, results), generation)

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
            if not (result.job.stale or result.failure):
                self.latency.observe(self.read_at - result.job.arrived)
            self._watcher.finished(result.job, result.mark)

"""A watched folder inside the daemon: each file's events and its done mark commit together."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from fisherd.config.overlaps import unwatched_folders
from fisherd.config.settings import SourceSettings
from fisherd.domain import Sighting
from fisherd.events.publisher import Batch
from fisherd.media.tree import Tree, Unreadable
from fisherd.protocol import Event
from fisherd.service.runner import Runner, Shared
from fisherd.service.workers import Pool
from fisherd.sources.folder.bursts import Bursts
from fisherd.sources.folder.disposal import Disposal
from fisherd.sources.folder.ledger import Job, Ledger, Turn, key_of, source_of_marks
from fisherd.sources.folder.marks import Mark, Unfinished
from fisherd.sources.folder.reading import LongClip, Reader, Result
from fisherd.sources.folder.watcher import FolderWatcher
from fisherd.system.file_names import printable
from fisherd.system.hanging import NO_ANSWER

log = logging.getLogger(__name__)

# A backlog is read in chunks, which saves commits. A new file waits for one chunk at most.
CHUNK_SECONDS, LARGEST_CHUNK = 0.04, 32


class FolderRunner(Runner):
    def __init__(self, name: str, source: SourceSettings, shared: Shared, pool: Pool) -> None:
        super().__init__(name, source, shared, pool)
        settings = shared.reloader.settings
        # Marks follow the folder, not the source's name, which may change.
        self._key = source_of_marks(source.input)
        self.ledger = Ledger(shared.publisher.recorder.marks(self._key), source.burst)
        tree = Tree(source.input, skip=unwatched_folders(settings, source))
        failed = shared.metrics.file_errors.labels(name).inc
        self._disposal = Disposal(name, tree.root, source.move_to, settings.people, failed)
        disposal = None if source.finished == "keep" else self._disposal
        self.thread = self._watcher = FolderWatcher(tree, self.ledger, self, shared.stop, disposal)
        self._chunk_size = 1
        shared.metrics.backlog.labels(name).set_function(lambda: len(self.ledger))
        self._bursts = Bursts(source.burst, self.track_numbers)
        self._early: dict[int, Callable[[], None]] = {}
        self._turn, self._turn_lock = 0, threading.Lock()
        self._long_clips: dict[bool, deque[Job]] = {False: deque(), True: deque()}  # by `stale`
        self._workers: dict[threading.Thread, Pool] = {}
        self._uncommitted: set[object] = set()

    def has_ended(self) -> bool:
        """Whether it has stopped, with none of its work in flight or waiting to commit."""
        is_busy = self._watcher.is_alive() or self._workers or self._uncommitted
        return self.shared.stop.is_set() and not is_busy

    def check_clearing(self) -> None:
        self.note_fault(self._disposal.fault)

    def work_is_ready(self) -> None:
        self.pool.schedule(self._work)
        if any(self._long_clips.values()):
            self.pool.slow_lane().schedule(self._work_on_a_long_clip)

    model_changed = work_is_ready

    def cannot_read(self, parts: list[Unreadable]) -> None:
        more = f" (and {len(parts) - 1} more)" if parts[1:] else ""
        problem = f"{more} cannot be read: {parts[0].error.strerror}"
        # A folder may be called after someone, and `forget` cannot erase a log.
        nameless = f"a subfolder{problem}. `fisherd doctor` names it"
        may_name = self.shared.reloader.settings.log_names
        self.went_down(printable(parts[0].path) + problem, None if may_name else nameless)

    def hangs(self) -> None:
        self.went_down(NO_ANSWER)
        for worker, pool in self._workers.copy().items():
            pool.replace(worker)

    def met_a_bug(self) -> None:
        self.shared.metrics.errors.inc()

    def marks_changed(self, marks: dict[bytes, str | None]) -> None:
        self._commit([], marks, {})

    def events_are_saved(self) -> bool:
        return self.shared.publisher.recorder.has_saved(self._key)

    def take_lost_marks(self) -> set[str]:
        return self.shared.publisher.recorder.take_lost_marks(self._key)

    @contextmanager
    def _reader(self, pool: Pool) -> Iterator[Reader | None]:
        """Count this worker as in flight, and give it a reader if there may be any reading now."""

        def may_go_on() -> bool:
            pool.note_progress()
            return not self.shared.stop.is_set()

        self._workers[threading.current_thread()] = pool
        try:
            generation, recogniser = self.shared.current_model()
            if recogniser and may_go_on() and not self._watcher.is_hung:
                yield Reader(self._watcher, self, recogniser, generation, may_go_on)
            else:
                yield None
        finally:
            del self._workers[threading.current_thread()]

    def _work(self) -> None:
        with self._reader(self.pool) as reader:
            if reader is None:
                return
            with self._watcher.lock:
                turn = self.ledger.take(time.monotonic(), self._chunk_size)
            results = []
            try:
                if turn.jobs:
                    self.work_is_ready()
                    results = self._read_all(turn.jobs, reader)
            finally:
                self._in_turn(turn, results, reader)

    def _read_all(self, jobs: list[Job], reader: Reader) -> list[Result]:
        began, results = time.monotonic(), []
        for job in jobs:
            try:
                if reader.may_go_on() and (result := reader.read(job)):
                    results.append(result)
            except LongClip:
                self._long_clips[job.stale].append(job)
                self.work_is_ready()
        in_the_time = int(CHUNK_SECONDS * len(jobs) / (time.monotonic() - began))
        self._chunk_size = max(1, min(in_the_time, 2 * self._chunk_size, LARGEST_CHUNK))
        return results

    def _work_on_a_long_clip(self) -> None:
        with self._reader(self.pool.slow_lane()) as reader:
            with self._watcher.lock:
                waiting = self._long_clips[False] or self._long_clips[True]
                if not (reader and waiting):
                    return
                job = waiting.popleft()
            self.work_is_ready()
            if result := reader.read(job, may_be_long=True):
                self._publish([result], reader.generation)

    def _in_turn(self, turn: Turn, results: list[Result], reader: Reader) -> None:
        """Publish the results, after those of the earlier turns if this one has a number."""
        if self.source.burst:
            publish = partial(self._vote, turn, results, reader)
        else:
            publish = partial(self._publish, results, reader.generation)
        if turn.number is None:
            publish()
            return
        with self._turn_lock:
            self._early[turn.number] = publish
            while self._turn in self._early:
                self._turn += 1
                self._early.pop(self._turn - 1)()

    def _vote(self, turn: Turn, results: list[Result], reader: Reader) -> None:
        if self.shared.stop.is_set():  # an earlier turn may have been cut short
            return
        self._publish([r for r in results if r.failure or r.events], reader.generation)
        for result in (r for r in results if not (r.failure or r.events)):
            job, mark = result.job, self.ledger.mark_of(result.job.path)
            with self._watcher.lock:
                self.ledger.hold(job)
            sightings = [seen for _, seen in result.reports if isinstance(seen, Sighting)]
            before = mark.progress_of(job.signature) if mark else Unfinished()
            self._bursts.add(job, result.file, sightings, before, reader.recogniser)
        progress = self._bursts.end_turn(turn, reader.recogniser)
        unfinished: dict[bytes, str | None] = {
            key_of(job.path): Mark(*job.signature[:2], unfinished=state).text
            for job, state in progress.unfinished.items()
        }
        finished = {job: Mark.of(job.signature, None).text for job in progress.finished}
        events = self.faces.store(progress.reports, reader.generation)
        for track, view in progress.better_views.items():
            self.faces.improve(self.name, track, view, reader.generation)
        self._commit(events, unfinished, finished, reader.generation)

    def _publish(self, results: list[Result], generation: int) -> None:
        events: list[Event] = []
        for result in results:
            if result.failure:
                error = result.reports[-1].subject
                log.warning("Source %s could not read a file: %s", self.name, str(error))
            events += result.events + self.faces.store(result.reports, generation)
        self._commit(events, {}, {result.job: result.mark for result in results}, generation)

    def _commit(
        self,
        events: list[Event],
        other_marks: dict[bytes, str | None],
        finished: dict[Job, str],
        generation: int | None = None,
    ) -> None:
        own = {key_of(job.path): mark for job, mark in finished.items()}
        marks = {(self._key, key): mark for key, mark in (own | other_marks).items()}
        if events or marks:
            self._uncommitted.add(ticket := object())
            then = partial(self._committed, finished, ticket)
            self.shared.publisher.submit(Batch(events, marks, then, generation))

    def _committed(self, finished: dict[Job, str], ticket: object) -> None:
        for job, mark in finished.items():
            self.read_at = time.monotonic()
            self.frames.inc()
            if not (job.stale or job.has_failed):
                self.latency.observe(self.read_at - job.arrived)
            self._watcher.finished(job, mark)
        self._uncommitted.remove(ticket)

"""Spreading chunks of files over workers, and taking their events back in order."""

import os
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, wait
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from typing import Generic, NamedTuple, Protocol, TypeVar

from fisherd.batch.identifier import Events, Identifier, Job, failure
from fisherd.batch.listing import Chunk, Listing, work_of
from fisherd.system.processes import Workers

CHUNKS_AHEAD_FOR_A_CORE = 16
MOST_FILES_AHEAD_FOR_A_CORE = 10_000  # their events wait in memory
WAIT_SECONDS = 0.25
CRASHED = "its worker died twice, for lack of memory or from a fault in a decoder"

Task = TypeVar("Task")


class WorkerDied(Exception):
    pass


class Done(NamedTuple):
    """All the events of some files."""

    chunk: Chunk
    events: Events


class Handed(NamedTuple, Generic[Task]):
    """A chunk that a pool has been given."""

    chunk: Chunk
    work: int
    task: Task


class Pool(Protocol[Task]):
    def cores(self) -> int: ...

    def submit(self, chunk: Chunk) -> Task: ...

    def events_of(self, chunk: Chunk, task: Task) -> Events | None:
        """The result, or None if it has not come in `WAIT_SECONDS`. Raises `WorkerDied`."""

    def was_dropped(self, task: Task) -> bool:
        """After `WorkerDied`, whether that death took this other task with it."""


def _wait_for(pool: Pool[Task], chunk: Chunk, task: Task) -> Iterator[Done]:
    while (events := pool.events_of(chunk, task)) is None:
        yield Done([], [])
    yield Done(chunk, events)


def _one_by_one(pool: Pool[Task], chunk: Chunk) -> Iterator[Done]:
    """Read each file alone, so that only one that kills its worker is blamed."""
    for entry in chunk:
        try:
            yield from _wait_for(pool, [entry], pool.submit([entry]))
        except WorkerDied:
            yield Done([entry], [failure(entry, CRASHED)])


def _hand_out(pool: Pool[Task], chunks: Iterator[Chunk], ahead: deque[Handed[Task]]) -> None:
    """Submit chunks until no core need idle while the first is read, be it an hour of video."""
    cores = pool.cores()
    files, work = sum(len(each.chunk) for each in ahead), sum(each.work for each in ahead)
    while len(ahead) < CHUNKS_AHEAD_FOR_A_CORE * cores or (
        work < 2 * cores * ahead[0].work  # twice, since work is only a guess
        and files < MOST_FILES_AHEAD_FOR_A_CORE * cores
    ):
        if not (chunk := next(chunks, None)):
            return
        ahead.append(Handed(chunk, work_of(chunk), pool.submit(chunk)))
        files, work = files + len(chunk), work + ahead[-1].work


def results_of(pool: Pool[Task], listing: Listing) -> Iterator[Done]:
    """Yield the results in order, and empty ones during a wait.

    Work is handed out only as results are taken, so a slow reader costs no memory.
    """
    chunks, ahead = listing.chunks(pool.cores), deque[Handed[Task]]()
    while True:
        _hand_out(pool, chunks, ahead)
        if not ahead:
            return
        chunk, _, task = ahead.popleft()
        try:
            yield from _wait_for(pool, chunk, task)
        except WorkerDied:
            yield from _one_by_one(pool, chunk)
            ahead = deque(
                each._replace(task=pool.submit(each.chunk)) if pool.was_dropped(each.task) else each
                for each in ahead
            )


_identifier: Identifier  # a worker's own, inherited as it forks


def _set_identifier(identifier: Identifier) -> None:
    global _identifier
    _identifier = identifier


def _identify(chunk: Chunk) -> Events:
    return _identifier(chunk)


class LocalPool:
    """A process for each core, even if there is only one, so that a crash is never the run's own.

    Threads would not do: a third of a photo's time is spent holding Python's lock.
    """

    def __init__(self, job: Job, files: int) -> None:
        self._cores = max(1, min(len(os.sched_getaffinity(0)), files))
        self._start = partial(Workers, self._cores, partial(_set_identifier, Identifier(job)))
        self._workers = self._start(fork=True)

    def cores(self) -> int:
        return self._cores

    def submit(self, chunk: Chunk) -> Future[Events]:
        try:
            return self._workers.submit(_identify, chunk)
        except BrokenProcessPool:
            return Future()  # `events_of` finds the dead worker when its turn comes

    def events_of(self, chunk: Chunk, task: Future[Events]) -> Events | None:
        if wait([task], WAIT_SECONDS).not_done and not self._workers.has_lost_one():
            return None
        if self.was_dropped(task):
            self._workers.kill()
            self._workers = self._start(fork=True)
            raise WorkerDied
        return task.result()

    def was_dropped(self, task: Future[Events]) -> bool:
        return not task.done() or isinstance(task.exception(), BrokenProcessPool)

    def close(self) -> None:
        self._workers.kill()

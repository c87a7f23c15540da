"""Which files of a watched folder are waiting, and which goes next. It has no I/O and no clock."""

import hashlib
import os
from collections import OrderedDict
from dataclasses import dataclass

import msgspec

from fisherd.sources.folder.marks import Mark, Signature

SETTLE_SECONDS = 0.25  # for a file that gave no sign of being finished
WRITER_SECONDS = 3.0  # for one that is still open for writing
GIVE_UP_SECONDS = 10.0
NEW_FOR_SECONDS = 0.5  # after which a waiting file joins the backlog
LONGEST_BURST = 30
MOST_MISSES = 5
CHUNK_BYTES = 4_000_000


def key_of(path: str) -> bytes:
    """The path's hash. The journal keeps only that, since a path may hold a name."""
    return hashlib.blake2b(os.fsencode(path), digest_size=12).digest()


def source_of_marks(folder: str) -> str:
    """What a watched folder's marks are filed under in the journal."""
    return key_of(os.path.abspath(folder)).hex()


@dataclass(eq=False, slots=True)
class Job:
    path: str
    signature: Signature
    arrived: float  # monotonic
    captured_at: float  # wall clock
    stale: bool
    due: float = 0.0
    last_try: bool = False
    turn: int | None = None  # a backlog's results are published in this order


class Ledger:
    def __init__(self, marks: dict[bytes, str], burst: float) -> None:
        self.marks = marks
        self._burst = burst
        self._settling: dict[str, Job] = {}
        self._new: OrderedDict[str, Job] = OrderedDict()
        self._backlog: OrderedDict[str, Job] = OrderedDict()
        self._taken: dict[str, Job] = {}
        self._turns = 0

    def __len__(self) -> int:
        return len(self._settling) + len(self._new) + len(self._backlog) + len(self._taken)

    def mark_of(self, path: str) -> Mark | None:
        return Mark.parse(self.marks.get(key_of(path)))

    def is_done(self, path: str, signature: Signature) -> bool:
        mark = self.mark_of(path)
        return mark is not None and mark.fits(signature)

    def notice(self, job: Job, wait: float, *, hurry: bool = False) -> None:
        """Record that a file is there. With `hurry`, its writer is known to have finished."""
        path = job.path
        known = self._settling.get(path) or self._new.get(path) or self._backlog.get(path)
        if path in self._taken and self._taken[path].signature[:2] == job.signature[:2]:
            return
        if (mark := self.mark_of(path)) and mark.size == job.signature.size:
            wait = max(wait, SETTLE_SECONDS)  # it may be a copy, about to get its old time back
        if known and known.signature == job.signature:
            if path in self._settling and hurry:
                known.due = min(known.due, job.arrived + wait)
            return
        if known and known.signature[:2] == job.signature[:2]:  # new rights make it no younger
            job.captured_at, job.stale = known.captured_at, known.stale
        self.drop(path)
        if not (mark and mark.fits(job.signature)):
            job.due = job.arrived + wait
            self._settling[path] = job

    def count_misses(self, present: set[bytes]) -> dict[bytes, str | None]:
        """Note whose files are missing, and drop those marks in the end. Returns the changes.

        An empty folder counts for nothing, since it may be unmounted.
        """
        changes: dict[bytes, str | None] = {}
        for key, text in self.marks.items() if present else ():
            mark = Mark.parse(text)
            misses = 0 if not mark or key in present else mark.misses + 1
            if not mark or misses >= MOST_MISSES:
                changes[key] = None
            elif misses != mark.misses:
                changes[key] = msgspec.structs.replace(mark, misses=misses).text
        self.marks = {key: text for key, text in (self.marks | changes).items() if text}
        return changes

    def drop(self, path: str) -> None:
        for queue in (self._settling, self._new, self._backlog):
            queue.pop(path, None)

    def advance(self, now: float) -> float:
        """Queue what has settled. Returns when to call again."""
        for job in [
            j for j in self._settling.values() if j.due <= now and j.path not in self._taken
        ]:
            del self._settling[job.path]
            (self._backlog if job.stale else self._new)[job.path] = job
        times = [job.due for job in self._settling.values() if job.path not in self._taken]
        if self._burst and self._new and (quiet := self._burst_ends()) > now:
            times.append(quiet)
        return min(times, default=float("inf"))

    def _burst_ends(self) -> float:
        return next(reversed(self._new.values())).arrived + self._burst

    def take(self, now: float, chunk_size: int = 1) -> list[Job]:
        """Take the next new file or burst, or else up to `chunk_size` files of the backlog."""
        if self._burst:
            ready = self._new and (now >= self._burst_ends() or len(self._new) >= LONGEST_BURST)
        else:
            while self._new and now - next(iter(self._new.values())).due > NEW_FOR_SECONDS:
                self._backlog.update([self._new.popitem(last=False)])
            ready = bool(self._new)
        queue = self._new if ready else self._backlog
        jobs = [queue.popitem(last=False)[1]] if queue else []
        most = LONGEST_BURST if self._burst else 1 if ready else chunk_size
        while queue and len(jobs) < most and self._go_together(jobs, next(iter(queue.values()))):
            jobs.append(queue.popitem(last=False)[1])
        for job in jobs:
            job.last_try, job.turn = now - job.arrived >= GIVE_UP_SECONDS, None
            self._taken[job.path] = job
        if jobs and jobs[0].stale:
            jobs[0].turn, self._turns = self._turns, self._turns + 1
        return jobs

    def _go_together(self, jobs: list[Job], another: Job) -> bool:
        if self._burst:
            return abs(another.captured_at - jobs[-1].captured_at) <= self._burst
        size = sum(job.signature.size for job in (*jobs, another))
        return another.stale == jobs[0].stale and size <= CHUNK_BYTES

    def retry(self, job: Job, at: float | None = None) -> None:
        """Queue a file again: by default for one last try, once it has long been unchanged."""
        del self._taken[job.path]
        job.due = job.arrived + GIVE_UP_SECONDS if at is None else at
        self._settling.setdefault(job.path, job)

    def release(self, job: Job, mark: str | None) -> bool:
        """Record the file as done, or with no mark as given up. True if a newer version waits."""
        del self._taken[job.path]
        if mark:
            self.marks[key_of(job.path)] = mark
        return job.path in self._settling

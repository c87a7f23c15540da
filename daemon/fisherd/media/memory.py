"""The memory that the decoders share, so that any number of large files fit in a fixed limit."""

import ctypes
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext
from typing import ClassVar

from fisherd.errors import TooLargeError
from fisherd.system import family_lock

MOST_BYTES = 800_000_000  # for one file, which is then decoded alone
SHARED_BYTES = 400_000_000
PROCESS_BYTES = 200_000_000  # a larger picture takes turns with those of the child processes too
FREE_BYTES = 40_000_000  # so little is not counted: ordinary files never wait
TURN_SECONDS = 3.0
HEAPS, _M_ARENA_MAX = 2, -8

_libc = ctypes.CDLL(None)


def use_few_heaps() -> None:
    """Or the C library keeps one for each thread, and none gives back what it has once held."""
    _libc.mallopt(_M_ARENA_MAX, HEAPS)
    os.environ["MALLOC_ARENA_MAX"] = str(HEAPS)  # for child processes


def check(size: int, what: str) -> None:
    if size > MOST_BYTES:
        needs = f"would need {size // 10**6} MB to decode, over the limit of {MOST_BYTES // 10**6}"
        raise TooLargeError(f"too large: {what} {needs}")


class Room:
    """A share of the memory. Enter it for each step of the work, and `close` it at the end.

    It is kept between steps. But once its turn is over, a thread that needs the memory calls
    `vacate` and takes it, so a video that is long, or is never read to its end, holds nobody up.
    """

    _changed = threading.Condition()
    _held: ClassVar[set["Room"]] = set()
    _queue: ClassVar[deque["Room"]] = deque()

    def __init__(self, size: int, vacate: Callable[[], None] = lambda: None) -> None:
        self.size, self._vacate = size, vacate
        self._in_use, self._turn_ends = False, 0.0

    def __enter__(self) -> None:
        if self.size <= FREE_BYTES and self not in self._held:
            return
        with self._changed:
            is_wanted = self._queue and time.monotonic() >= self._turn_ends
            if self in self._held and (is_wanted or self._excess() > 0):  # it may have grown
                self.close()
            if self not in self._held:
                self._wait_for_space()
            self._in_use = True

    def __exit__(self, *_: object) -> None:
        if self._in_use:
            with self._changed:
                self._in_use = False
                self._changed.notify_all()

    def prolong(self, seconds: float) -> None:
        self._turn_ends += seconds

    def close(self) -> None:
        """Vacate it. It may be entered again."""
        with self._changed:
            self._vacate()
            if self in self._held:
                self._held.remove(self)
                _libc.malloc_trim(0)  # or what one thread has freed would be kept for it alone
                self._changed.notify_all()

    def _excess(self) -> int:
        """By how much the others are too large for this one to be held beside them."""
        others = sum(room.size for room in self._held - {self})
        return min(others, others + self.size - SHARED_BYTES)

    def _wait_for_space(self) -> None:
        self._queue.append(self)
        try:
            while self._queue[0] is not self or self._excess() > 0:
                now = time.monotonic()
                idle = [r for r in tuple(self._held) if not r._in_use and r._turn_ends <= now]
                if idle and self._queue[0] is self:
                    idle[0].close()
                else:
                    self._changed.wait(TURN_SECONDS / 10)
            self._held.add(self)
            self._turn_ends = time.monotonic() + TURN_SECONDS
        finally:
            self._queue.remove(self)
            self._changed.notify_all()


@contextmanager
def room_for(size: int) -> Iterator[None]:
    """For work that is done in one step."""
    if size <= FREE_BYTES:
        yield
        return
    alone = family_lock.held() if size > PROCESS_BYTES else nullcontext()
    with closing(Room(size)) as room, room, alone:
        yield

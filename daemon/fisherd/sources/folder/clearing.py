"""Deciding when a finished file may go: once its events are saved, and its writer has ended."""

import threading
from typing import Protocol

from fisherd.media.tree import Tree
from fisherd.sources.folder.disposal import Disposal
from fisherd.sources.folder.ledger import Ledger, key_of
from fisherd.sources.folder.marks import Mark, Signature
from fisherd.sources.folder.writers import Writers

MOST_AT_ONCE = 200


class MarkStore(Protocol):
    def marks_changed(self, marks: dict[bytes, str | None]) -> None: ...
    def events_are_saved(self) -> bool: ...


class Clearer(threading.Thread):
    """A thread of its own, since moving a long clip to another disk takes minutes."""

    def __init__(
        self,
        tree: Tree,
        ledger: Ledger,
        ledger_lock: threading.Lock,
        writers: Writers,
        disposal: Disposal,
        store: MarkStore,
        stop: threading.Event,
    ) -> None:
        super().__init__(name="folder clearer", daemon=True)
        self.disposal, self.wake = disposal, threading.Event()
        self._tree, self._ledger, self._ledger_lock = tree, ledger, ledger_lock
        self._writers, self._store, self._stopping = writers, store, stop

    def run(self) -> None:
        while not self._stopping.is_set():
            self.wake.clear()
            for path in self.disposal.take(MOST_AT_ONCE) if self._store.events_are_saved() else ():
                if self._stopping.is_set():
                    return
                self.wake.set()  # more may be waiting
                self._clear(path)
            self.wake.wait(1)

    def _clear(self, path: str) -> None:
        status, mark = self._tree.status_of(path), self._ledger.mark_of(path)
        if not (status and mark and mark.fits(Signature.of(status))) or mark.failed:
            self.disposal.forget(path)
            return
        wait = self._writers.seconds_to_keep(path, mark.size, is_clip=bool(mark.announced))
        # The journal is asked again after the mark, which may be brand new.
        if wait or not self._store.events_are_saved():
            self.disposal.add(path, wait)
        elif self.disposal.dispose_of(path):
            self._drop_mark(path, mark)

    def _drop_mark(self, path: str, mark: Mark) -> None:
        """Whatever comes under a cleared file's name is new, and must not be cleared unread."""
        with self._ledger_lock:
            if self._ledger.mark_of(path) != mark:  # the next has been read already
                return
            del self._ledger.marks[key_of(path)]
        self._store.marks_changed({key_of(path): None})

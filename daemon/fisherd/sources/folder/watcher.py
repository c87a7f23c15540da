"""Watching a folder. Notifications are only hints, so it is also scanned."""

import logging
import os
import threading
import time
from typing import Protocol

from watchdog import events as fs

from fisherd.media.tree import Found, Tree, Unreadable
from fisherd.sources.folder.clearing import Clearer, MarkStore
from fisherd.sources.folder.disposal import Disposal
from fisherd.sources.folder.ledger import SETTLE_SECONDS, WRITER_SECONDS, Job, Ledger, key_of
from fisherd.sources.folder.marks import Signature
from fisherd.sources.folder.writers import Writers
from fisherd.system.hanging import HUNG_SECONDS
from fisherd.system.watching import SCAN_SECONDS, Watch, pause_after_scan

log = logging.getLogger(__name__)

# Missing files are counted by time spent running, which no wrong clock can stretch.
FIRST_COUNT_SECONDS, COUNT_EVERY_SECONDS = 3600.0, 6 * 3600.0
_MORE_HINTS = [fs.FileModifiedEvent, fs.FileAttribEvent, fs.DirAttribEvent]
LONGEST_WATCH_SET_UP = 600  # one call, which walks the whole tree


class FolderSink(MarkStore, Protocol):
    def went_up(self) -> None: ...
    def went_down(self, cause: str) -> None: ...
    def cannot_read(self, parts: list[Unreadable]) -> None: ...
    def hangs(self) -> None: ...
    def work_is_ready(self) -> None: ...
    def take_lost_marks(self) -> set[str]: ...


class FolderWatcher(threading.Thread):
    """Keeps a `Ledger` true to the folder. Hold `lock` to use the ledger."""

    def __init__(
        self,
        tree: Tree,
        ledger: Ledger,
        sink: FolderSink,
        stop: threading.Event,
        disposal: Disposal | None,
    ) -> None:
        super().__init__(name="folder", daemon=True)
        self.tree, self.ledger, self.lock = tree, ledger, threading.Lock()
        self.writers = Writers(tree.open)
        self._wake = threading.Event()
        self._sink, self._stopping = sink, stop
        self._clearer = None
        if disposal:
            self._clearer = Clearer(tree, ledger, self.lock, self.writers, disposal, sink, stop)
        self._hints = Watch(self._on_hint, more=_MORE_HINTS)
        self._identity: tuple[int, int] | None = None
        self._count_misses_at = time.monotonic() + FIRST_COUNT_SECONDS
        self._scanned_at: float | None = None
        self._unreadable: list[Unreadable] = []  # in the last scan
        self._scan_is_wanted = False
        self._patience = HUNG_SECONDS  # counted down by `_watch_over`, and renewed at each step

    @property
    def is_hung(self) -> bool:
        return self._patience <= 0

    def signature_of(self, path: str) -> Signature | None:
        status = self.tree.status_of(path)
        return status and Signature.of(status)

    def look_at(self, path: str, wait: float, *, hurry: bool = False) -> None:
        signature = self.signature_of(path)
        with self.lock:
            now = time.monotonic()
            if signature is None:
                self.ledger.drop(path)
                return
            job = Job(path, signature, now, time.time(), stale=False)
            self.ledger.notice(job, wait, hurry=hurry)
        self._wake.set()

    def finished(self, job: Job, mark: str) -> None:
        with self.lock:
            changed_meanwhile = self.ledger.release(job, mark)
        self.writers.finished(job.path, stays=not self._clearer)
        if self._clearer:
            self._clearer.disposal.add(job.path)
            self._clearer.wake.set()
        if changed_meanwhile:
            self._wake.set()

    def _forget_lost_files(self) -> bool:
        """Have the files whose events never reached the journal read again, as at a start."""
        if lost := self._sink.take_lost_marks():
            with self.lock:
                self.ledger.marks = {k: m for k, m in self.ledger.marks.items() if m not in lost}
            self._scanned_at = None
        return bool(lost)

    def _on_hint(self, event: fs.FileSystemEvent) -> None:
        path, target = self.tree.relative(event.src_path), self.tree.relative(event.dest_path)
        if isinstance(event, fs.EventsLostEvent):
            self.writers.lost_track()
            self._scan_is_wanted = True
        elif event.is_directory:  # watchdog reports the files inside it one by one
            folder = event.dest_path or event.src_path
            is_closed = os.path.isdir(folder) and not os.access(folder, os.R_OK | os.X_OK)
            if is_closed or self._unreadable:
                self._scan_is_wanted = True
        elif isinstance(event, fs.FileMovedEvent | fs.FileDeletedEvent):
            if target and (signature := self.signature_of(target)):
                self.writers.renamed(path, target, signature.size)
            if path:
                self._went(path, target)
            if target:
                self.look_at(target, 0, hurry=True)
        elif path and isinstance(event, fs.FileClosedEvent):
            if signature := self.signature_of(path):
                self.writers.closed(path, signature.size)
            self.look_at(path, 0, hurry=True)
        elif path:
            self._changed(path, modified=isinstance(event, fs.FileModifiedEvent))

    def _changed(self, path: str, *, modified: bool) -> None:
        signature = self.signature_of(path)
        if modified and signature:
            self.writers.wrote(path)
        # A write moves both times together; a move, chmod or touch of an old file does not.
        written = signature and signature.modified_ns == signature.changed_ns
        self.look_at(path, WRITER_SECONDS if written and modified else SETTLE_SECONDS)

    def _went(self, path: str, target: str | None) -> None:
        """A file was deleted, or renamed to `target`. Its mark stays, since it may be restored."""
        if target is None and os.path.lexists(f"{self.tree.root}/{path}"):
            return
        self.writers.forget(path)
        with self.lock:
            self.ledger.drop(path)
            if target:
                self.ledger.renamed(path, target)
            if not (target and (mark := self.ledger.marks.get(key_of(path)))):
                return
            self.ledger.marks[key_of(target)] = mark
        self._sink.marks_changed({key_of(target): mark})

    def run(self) -> None:
        parts = [threading.Thread(target=self._watch_over, name="folder guard", daemon=True)]
        if self._clearer:
            parts.append(self._clearer)
        for part in parts:
            part.start()
        self._follow(parts)
        self._hints.stop()
        for part in parts if self._stopping.is_set() else ():
            part.join()

    def _watch_over(self) -> None:
        """Report a folder that hangs, which the thread that waits for it cannot do."""
        while not self._stopping.wait(1):
            self._patience -= 1
            if self.is_hung:
                self._sink.hangs()
        self._wake.set()
        if self._clearer:
            self._clearer.wake.set()

    def _follow(self, parts: list[threading.Thread]) -> None:
        """Run until the stop, or until a part dies, which the daemon then notices."""
        scan_at = check_at = 0.0
        while not self._stopping.is_set() and all(part.is_alive() for part in parts):
            self._patience = HUNG_SECONDS
            now = time.monotonic()
            if now >= check_at:
                check_at = now + 1
                if self._forget_lost_files() or self._scan_is_wanted:
                    scan_at, self._scan_is_wanted = now, False
                try:
                    if (fresh := self._watch()) or now >= scan_at:
                        scan_at = now + self._scan(first=fresh)
                    self._report()
                except OSError as error:
                    self._identity = None
                    self._sink.went_down(f"the folder cannot be read: {error.strerror}")
            with self.lock:
                due, busy = self.ledger.advance(time.monotonic()), len(self.ledger)
            if busy:
                self._sink.work_is_ready()
            self._wake.wait(min(due, check_at) - time.monotonic())
            self._wake.clear()

    def _report(self) -> None:
        self._patience = HUNG_SECONDS
        if self._stopping.is_set():
            return
        if self._unreadable:
            self._sink.cannot_read(self._unreadable)
        else:
            self._sink.went_up()

    def _watch(self) -> bool:
        """Start watching if the folder is new, or was replaced or remounted."""
        root = self.tree.root
        status = os.stat(root)
        if self._identity == (status.st_dev, status.st_ino) and not self._hints.has_died:
            return False
        self._identity = status.st_dev, status.st_ino
        self.writers.lost_track()
        self._patience = LONGEST_WATCH_SET_UP
        try:
            self._hints.move_to(root)
        except OSError as error:
            log.warning("%s gives no notifications (%s); scanning only", root, error.strerror)
        return True

    def _scan(self, *, first: bool) -> float:
        """Queue every file that is not done, and return the seconds until the next scan."""
        began, cpu = time.time(), time.thread_time()
        at_start, self._scanned_at = self._scanned_at is None, self._scanned_at or began
        found, present, unreadable = [], set(), []
        was_closed = tuple(f"{entry.path}/" for entry in self._unreadable)
        for entry in self.tree.walk():
            self._patience = HUNG_SECONDS
            if self._stopping.is_set():
                return SCAN_SECONDS
            if isinstance(entry, Unreadable):
                unreadable.append(entry)
            if not isinstance(entry, Found):
                continue
            path, signature = entry.path, Signature.of(entry.status)
            present.add(key_of(path))
            if not self.ledger.is_done(path, signature):
                found.append((signature.modified_ns, path, signature))
            elif self._clearer and path not in self._clearer.disposal:
                self._clearer.disposal.add(path)  # a crash came between its commit and its removal
        for modified_ns, path, signature in sorted(found):
            # Nobody saw it arrive: it came some time after the last scan that went without it.
            unseen_since = 0 if path.startswith(was_closed) else self._scanned_at
            came = max(unseen_since, min(signature.changed_ns / 1e9, began))
            old = at_start or (first and signature.changed_ns / 1e9 < began - SCAN_SECONDS)
            job = Job(path, signature, time.monotonic(), modified_ns / 1e9 if old else came, old)
            job.captured_at = min(max(job.captured_at, 0), began)
            with self.lock:
                self.ledger.notice(job, SETTLE_SECONDS)
        self._scanned_at, self._unreadable = began, unreadable
        if set(was_closed) - {f"{entry.path}/" for entry in unreadable}:
            self._identity = None  # watch anew, since a closed folder could not be watched
        if time.monotonic() >= self._count_misses_at and not self._unreadable:
            self._count_misses(present)
        return pause_after_scan(time.thread_time() - cpu)

    def _count_misses(self, present: set[bytes]) -> None:
        self._count_misses_at = time.monotonic() + COUNT_EVERY_SECONDS
        with self.lock:
            changes = self.ledger.count_misses(present)
        if changes:
            self._sink.marks_changed(changes)

"""The slow work on pictures, which no event waits for.

It finds who else is in each, makes it safe from a power cut, and puts better views in place.
"""

import logging
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from msgspec.structs import replace

from fisherd.domain import BestView
from fisherd.errors import MediaError
from fisherd.pipeline.observer import Observer
from fisherd.visits.bystanders import Examiner
from fisherd.visits.picture_files import Note, PictureFiles
from fisherd.visits.shelf import Shelf

log = logging.getLogger(__name__)

MOST_WAITING_VIEWS = 100
CATCH_UP_SECONDS = 20.0
NICENESS = 10


class _Revision(NamedTuple):
    picture: str
    view: BestView | None
    changes: dict[str, Any]  # to its note


class Finisher:
    def __init__(
        self, files: PictureFiles, shelf: Shelf, observer: Callable[[], Observer | None]
    ) -> None:
        self.fault: str | None = None
        self._files, self._shelf, self._observer = files, shelf, observer
        self._waiting: deque[_Revision] = deque()
        self._outdated: list[str] = []
        self._examiner: Examiner | None = None
        self._lock, self._wake = threading.RLock(), threading.Event()
        self._views_since = float("-inf")

    @contextmanager
    def paused(self) -> Iterator[None]:
        with self._lock:
            yield

    def revise_later(self, picture: str, view: BestView | None = None, **changes: Any) -> None:
        if view and sum(bool(each.view) for each in self._waiting.copy()) > MOST_WAITING_VIEWS:
            return  # the picture that is there will do
        self._waiting.append(_Revision(picture, view, changes))
        self._wake.set()

    def revise(self, picture: str, view: BestView | None = None, **changes: Any) -> None:
        """Write it again with these changes, and with everyone in it described."""
        files = self._files
        with self._lock:
            if not (picture in self._shelf and files.has_note(picture)):
                return
            note, face, scene = files.note(picture), files.face(picture), files.scene(picture)
            if not scene:  # a power cut left it short
                self._shelf.remove(picture)
                files.delete(picture)
            if not (note and face and scene):
                return
            if view and (view.quality <= note.quality or view.made_at < self._views_since):
                view = None
            if view:
                face, scene = view.face, view.scene
                changes |= {"place": view.place, "quality": view.quality, "is_fit": view.is_fit}
            if view or note.scene_bytes != len(scene):
                changes |= {"scene_bytes": len(scene), "is_examined": False, "others": None}
            note = self._examined(replace(note, **changes), face, scene)
            with suppress(FileNotFoundError):
                size = files.write_safely(picture, note, face, scene if view else None)
                if not self._shelf.update(picture, note, size):  # it expired meanwhile
                    files.delete(picture)

    def _examined(self, note: Note, face: bytes, scene: bytes) -> Note:
        examiner = self._current_examiner()
        if examiner and not (note.is_examined and note.space == examiner.observer.space):
            with suppress(MediaError):
                return examiner.examined(note, face, scene)
        return note

    def _current_examiner(self) -> Examiner | None:
        """After a change of features, every picture is described again."""
        if not (observer := self._observer()) or not observer.space:
            return None
        if not (self._examiner and self._examiner.observer.space == observer.space):
            self._examiner = Examiner(observer)
            self._outdated = self._shelf.not_examined_in(observer.space)
        return self._examiner

    def _do_next(self) -> bool:
        """False if there is nothing to do."""
        with self._lock:
            self._current_examiner()
            if self._waiting:
                picture, view, changes = self._waiting.popleft()
                self.revise(picture, view, **changes)
            elif self._outdated:
                self.revise(self._outdated.pop())
            else:
                return False
            return True

    def catch_up(self, views_since: float = float("-inf")) -> None:
        """Do what is waiting, for a while at most. Views from before that time are dropped."""
        self._views_since = max(self._views_since, views_since)
        deadline = time.monotonic() + CATCH_UP_SECONDS
        with suppress(OSError):  # on a full disk, pictures must still be erased
            while time.monotonic() < deadline and self._do_next():
                pass

    def drop_last_scene(self) -> None:
        """The examiner holds the last scene in memory, with its faces."""
        with self._lock:
            self._examiner = self._examiner and Examiner(self._examiner.observer)

    def run(self, stop: threading.Event, between: Callable[[], None]) -> None:
        os.nice(NICENESS)  # on Linux, for this thread alone
        while not stop.is_set():
            self._wake.clear()
            pause = 1.0
            try:
                between()
                if self._do_next():
                    self.fault, pause = None, 0.002  # so that others get the lock
            except OSError as error:
                self.fault = f"pictures cannot be saved: {error.strerror}"
            except Exception:
                log.exception("The work on a picture failed; it goes on with the next")
            self._wake.wait(pause)

"""Each visit's best view on disk, for as long as the user asks.

A new picture is written before its event goes out, with no wait for the disk. The `Finisher` does
the slow work afterwards.
"""

import logging
import queue
import threading
import time
from collections import Counter, OrderedDict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from typing import NamedTuple

from fisherd.config.settings import Settings
from fisherd.domain import BestView, Sighting
from fisherd.errors import FisherdError
from fisherd.pipeline.observer import Observer
from fisherd.visits import keeping
from fisherd.visits.face_search import FaceSearch
from fisherd.visits.finishing import Finisher
from fisherd.visits.packing import packed
from fisherd.visits.picture_files import FORMAT, Note, PictureFiles, new_id
from fisherd.visits.shelf import Shelf
from fisherd.visits.traces import Shows, Traces
from fisherd.visits.visitors import new_visitor

log = logging.getLogger(__name__)

LONGEST_WAIT = 0.5  # of an event for its picture. While that write hangs, no other event waits
MOST_TRACKS = 1000  # that are remembered; a burst never says that its visits have ended
SCAN_SECONDS = 60.0
SEARCHED_AT_ONCE = 256
_TOO_SLOW = "the disk is too slow"


class Saved(NamedTuple):
    picture: str
    visitor: str | None
    quality: float


class Snapshots:
    def __init__(self, settings: Settings, observer: Callable[[], Observer | None]) -> None:
        self.files, self.shelf = PictureFiles(settings.state), Shelf()
        self.finisher = Finisher(self.files, self.shelf, observer)
        self.most_bytes = settings.events.snapshot_megabytes * 10**6
        self.is_fixed = settings.events.snapshot_hours is not None  # by the TOML file
        self.hours = settings.events.snapshot_hours or 0.0
        self._state = settings.state
        self._faults: dict[str, str] = {}  # by what failed
        self._writing = threading.Lock()
        self._writes: queue.SimpleQueue[Callable[[], None]] | None = None
        self._late: Future[Saved | None] | None = None
        self._tracks: OrderedDict[tuple[str, int | None], Saved] = OrderedDict()
        self._erased_at = self._scan_at = float("-inf")
        try:
            self.hours = self.hours if self.is_fixed else keeping.read_hours(settings.state)
        except FisherdError as error:
            self._faults["setting"] = str(error)

    @property
    def fault(self) -> str | None:
        return next(iter(self._faults.copy().values()), self.finisher.fault)

    def _note_fault(self, what: str, cause: str | None) -> None:
        if cause is None:
            self._faults.pop(what, None)
        elif self._faults.get(what) != (text := f"pictures cannot be {what}: {cause}"):
            log.error("%s", text.capitalize())
            self._faults[what] = text

    def start(self, stop: threading.Event) -> None:
        """Read what is kept, so that visitors are known again, and begin the background work."""

        def write(writes: queue.SimpleQueue[Callable[[], None]]) -> None:
            while True:
                writes.get()()

        self.expire()
        self._writes = queue.SimpleQueue()
        threading.Thread(target=write, args=[self._writes], name="pictures", daemon=True).start()
        finishing = stop, self.expire
        threading.Thread(
            target=self.finisher.run, args=finishing, name="finisher", daemon=True
        ).start()

    def keep(self, source: str, seen: Sighting) -> Saved | None:
        """Save the sighting's picture, and say which visitor it shows. None if it is not saved."""
        if not (self.hours and (view := seen.pictures.best)):
            return None
        if self._writes is None:
            return self._write(source, seen, view)
        if self._late and not self._late.done():
            return None
        done: Future[Saved | None] = Future()

        def write() -> None:
            try:
                done.set_result(self._write(source, seen, view))
            except Exception as error:  # raised again in the caller
                done.set_exception(error)

        self._writes.put(write)
        try:
            return done.result(LONGEST_WAIT)
        except TimeoutError:
            self._late = done
            self._note_fault("saved", _TOO_SLOW)
            done.add_done_callback(self._drop_late_picture)
            return None

    def _drop_late_picture(self, done: Future[Saved | None]) -> None:
        if saved := done.result():
            self.discard([saved.picture])

    def _visitor_for(self, seen: Sighting, before: Saved | None) -> str | None:
        face = seen.faceprint
        if seen.match.name or not face:
            return None
        if visitor := (before and before.visitor) or self.shelf.find_visitor(face):
            return visitor
        # One who is nearly named is most likely a member, and a poor view would split a visitor.
        return None if seen.match.nearly or face.is_weak else new_visitor()

    def _write(self, source: str, seen: Sighting, view: BestView) -> Saved | None:
        with self._writing:
            if not self.hours or view.made_at < self._erased_at:
                return None
            before = self._tracks.pop((source, seen.track), None)
            saved = Saved(new_id(), self._visitor_for(seen, before), view.quality)
            note = _note_of(seen, view, saved.visitor)
            try:
                size = self.files.write_quickly(saved.picture, note, view.face, view.scene)
                self.shelf.put(saved.picture, note, size)
                self._delete_due()
            except OSError as error:
                self._note_fault("saved", error.strerror)
                self.discard([saved.picture])
                return None
            self._note_fault("saved", None)
            if seen.track is not None:
                self._tracks[source, seen.track] = saved
                if len(self._tracks) > MOST_TRACKS:
                    self._tracks.popitem(last=False)
        if before and before.visitor:  # the visit has one place among the visitors, or none
            self.finisher.revise_later(before.picture, visitor=None)
        self.finisher.revise_later(saved.picture)
        return saved if saved.picture in self.shelf else None

    def improve(self, source: str, track: int, view: BestView) -> None:
        """Put a better view in place of the track's picture."""
        saved = self._tracks.get((source, track))
        if saved and view.quality > saved.quality and view.made_at > self._erased_at:
            self.finisher.revise_later(saved.picture, view)

    def _delete(self, picture: str) -> None:
        self.shelf.remove(picture)  # first, so that the finisher does not write it again
        self.files.delete(picture)

    def discard(self, pictures: Iterable[str]) -> None:
        """Delete pictures that no event tells of. One that cannot be deleted now will expire."""
        for picture in pictures:
            try:
                self._delete(picture)
            except OSError as error:
                self._note_fault("deleted", error.strerror)

    def _delete_due(self) -> None:
        while picture := self.shelf.first_to_go(self.hours * 3600, self.most_bytes):
            self._delete(picture)

    def expire(self) -> None:
        """Delete the old ones. It looks at the folders only now and then, so call it often."""
        try:
            if (now := time.monotonic()) >= self._scan_at:
                self._scan_at = now + SCAN_SECONDS
                self.shelf.follow(self.files, self._writing)
                self.files.tidy()
                self._note_fault("deleted", None)
            self._delete_due()
        except OSError as error:
            self._note_fault("deleted", error.strerror)

    def set_hours(self, hours: float) -> None:
        """Keep pictures that long from now on, and erase those that are older."""
        with self.finisher.paused():
            keeping.save_hours(self._state, hours)
            self._faults.pop("setting", None)
            with self._writing:
                self.hours = hours
            self.shelf.follow(self.files, self._writing)
            self._delete_due()
            self.files.tidy()

    def _search(self, pictures: list[str], traces: Traces) -> Iterator[tuple[str, Shows]]:
        search, named = FaceSearch(traces), set(traces.pictures)
        for at in range(0, len(pictures), SEARCHED_AT_ONCE):
            batch = pictures[at : at + SEARCHED_AT_ONCE]
            notes = [each and each.current_note for each in map(self.files.stored, batch)]
            for picture, shows in zip(batch, search.in_pictures(notes), strict=True):
                yield picture, "them" if picture in named else shows

    def erase(self, traces: Traces) -> Counter[Shows]:
        """Erase every picture that shows the person, or may. Return how many of each kind went."""
        erased = Counter[Shows]()
        with self._writing:  # from here on, no view from before the forgetting is saved
            self._erased_at = time.monotonic()
        self.shelf.follow(self.files, self._writing)
        pictures = self.shelf.ids()
        with self.finisher.paused():
            self.finisher.catch_up(views_since=self._erased_at)
            self.finisher.drop_last_scene()
            for picture, shows in self._search(pictures, traces):
                if shows != "others" and picture in self.shelf:
                    self._delete(picture)
                    erased[shows] += 1
            self.files.tidy()
        return erased


def _note_of(seen: Sighting, view: BestView, visitor: str | None) -> Note:
    face = seen.faceprint
    return Note(
        format=FORMAT,
        scene_bytes=len(view.scene),
        place=view.place,
        quality=view.quality,
        is_fit=view.is_fit,
        space=face.space if face else None,
        features=packed(face.description.features) if face else b"",
        clarity=face.description.clarity if face else 0.0,
        visitor=visitor,
    )

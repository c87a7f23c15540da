"""Retrains when the people folder changes, and reloads when the model file does."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from typing import Protocol

from watchdog import events as fs

from fisherd.config.settings import Settings
from fisherd.domain import Sighting
from fisherd.errors import FisherdError, ModelError, PeopleError
from fisherd.models import model_file, training
from fisherd.models.background import train_in_child
from fisherd.models.model_file import StoredModel
from fisherd.people.folder import identity_of, scan_people
from fisherd.pipeline.chain import Recogniser
from fisherd.pipeline.observer import Stopwatch
from fisherd.system.atomic import PARTIAL_FILES, clear_partial_files
from fisherd.system.watching import SCAN_SECONDS, Watch, pause_after_scan
from fisherd.vision.network import build_id

POLL_SECONDS = 0.5
QUIET_SECONDS = 0.1  # after the last change to the folder, before training
RETRY_SECONDS = 30.0
OUTDATED_GRACE_SECONDS = 5.0  # at start, how long a fresh model may take before the old one serves


class ModelSink(Protocol):
    def model_loaded(self, stored: StoredModel) -> None: ...
    def model_refused(self, cause: str) -> None: ...


class Reloader(threading.Thread):
    def __init__(
        self,
        settings: Settings,
        sink: ModelSink,
        stop: threading.Event,
        stopwatch: Stopwatch = nullcontext,
    ) -> None:
        super().__init__(name="reloader", daemon=True)
        self.settings = settings
        self.recogniser: Recogniser | None = None
        self.stored: StoredModel | None = None
        self.folder_fault: str | None = None
        self.file_fault: str | None = None
        self.training_fault: str | None = None
        self._sink, self._stopping, self._stopwatch = sink, stop, stopwatch
        self._lock, self._wake = threading.RLock(), threading.Event()
        self._wanted = threading.Event()  # someone is waiting for the lock
        self._file_signature: tuple[int, ...] | str | None = "never"
        self._on_disk: StoredModel | None = None
        self._changed_at = self._scan_at = self._scan_cost = 0.0
        self._serve_outdated_at = time.monotonic() + OUTDATED_GRACE_SECONDS
        self._hints = Watch(self._on_hint, more=[fs.DirDeletedEvent])
        self._watched: str | None = None
        self._last_unwatched_state: object = None
        self._keeps_pictures = False

    def keep_pictures(self, wanted: bool) -> None:
        """Have this model's sightings, and later models', carry a picture in colour."""
        with self.paused():
            self._keeps_pictures = wanted
            if self.recogniser and self.recogniser.keeps_pictures != wanted:
                self.recogniser = replace(self.recogniser, keeps_pictures=wanted)

    def nearest_photo(self, seen: Sighting) -> str | None:
        """The enrolled photo that is most like the face, if the served model judged it."""
        stored, photo = self.stored, seen.match.photo
        if stored and photo is not None and stored.id == seen.model:
            return stored.origin.photos[photo]
        return None

    def reload(self) -> None:
        """Read the file and the folder again, changed or not."""
        self._file_signature, self._scan_at = "never", 0.0
        self._wake.set()

    def _on_hint(self, event: fs.FileSystemEvent) -> None:
        self._changed_at, self._scan_at = time.monotonic(), 0.0
        self._wake.set()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Stop any training in flight, and start none, so that the caller may change the folder."""
        while not self._lock.acquire(timeout=0.02):
            self._wanted.set()
        self._wanted.clear()
        try:
            yield
        finally:
            self._lock.release()

    def refresh(self, *, after_removal: bool = False) -> StoredModel:
        """Return once the served model reflects every change made to the folder so far."""
        with self.paused():
            self.check_file(hold_back=True)
            if after_removal:  # train in any case: a run that was cut short may have cached them
                self._on_disk = None
            if self._train_if_outdated(insist=True, may_be_empty=after_removal) and self.stored:
                return self.stored
        raise ModelError("the daemon is stopping")

    def run(self) -> None:
        while not self._stopping.is_set():
            self._wake.clear()
            with self._lock:
                self.check_file(hold_back=self.settings.model is None)
                if self._watched and self._unwatched_state() != self._last_unwatched_state:
                    self._scan_at = 0.0
                quiet = time.monotonic() - self._changed_at >= QUIET_SECONDS
                if self.settings.model is None and quiet and time.monotonic() >= self._scan_at:
                    self._follow_folder()
            self._wake.wait(POLL_SECONDS if quiet and self._scan_at else QUIET_SECONDS / 2)

    def check_file(self, *, hold_back: bool) -> None:
        """Load the model file if it has changed, and serve it.

        With `hold_back` the first one is not served yet, since it may be older than the folder.
        """
        path, seen = self.settings.model_path, None
        with suppress(OSError):
            status = path.stat()
            seen = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        if seen == self._file_signature:
            return
        self._file_signature, self._on_disk, self._scan_at = seen, None, 0.0
        if seen is None and self.settings.model is None:
            return
        try:
            self._on_disk = model_file.load(path, self.settings.weights_folders)
            if self.stored or not hold_back:
                self._serve(self._on_disk)
        except ModelError as error:
            self._on_disk, self.file_fault = None, str(error)
            self._sink.model_refused(str(error))

    def _serve(self, stored: StoredModel) -> None:
        recogniser = stored.recogniser(self.settings.weights_folders, self._stopwatch)
        recogniser = replace(recogniser, keeps_pictures=self._keeps_pictures)
        self.stored, self.recogniser, self.file_fault = stored, recogniser, None
        self._sink.model_loaded(stored)

    def _serve_outdated_model(self) -> None:
        if self._on_disk and not self.stored:
            with suppress(ModelError):  # its weights are gone; training will replace it
                self._serve(self._on_disk)

    def _follow_folder(self) -> None:
        changed_at = self._changed_at
        try:
            done = self._train_if_outdated(insist=False)
            pause = pause_after_scan(self._scan_cost) * done
            self.folder_fault = self.training_fault = None
        except (FisherdError, OSError) as error:
            self._serve_outdated_model()
            if str(error) not in (self.folder_fault, self.training_fault):
                self._sink.model_refused(str(error))
            if isinstance(error, PeopleError):
                self.folder_fault, pause, self._watched = str(error), SCAN_SECONDS, None
            else:
                self.folder_fault, self.training_fault, pause = None, str(error), RETRY_SECONDS
        if self._changed_at == changed_at:
            self._scan_at = time.monotonic() + pause

    def _unwatched_state(self) -> object:
        """What changes with no notification: which folder is mounted, and SFace's arrival."""
        with suppress(OSError):
            features = training.resolved(self.settings.recognition, self.settings.weights_folders)
            return identity_of(self.settings.people), features
        return None

    def _watch(self, identity: str) -> None:
        if identity == self._watched or not self.is_alive():
            return
        self._watched = identity
        with suppress(OSError):  # scans find changes too, only later
            self._hints.move_to(os.path.realpath(self.settings.people))

    def _scan(self, may_be_empty: bool) -> tuple[str, int]:
        """The fingerprint that the model should have, and the number of photos."""
        settings, last = self.settings, self.stored or self._on_disk
        began, photos = time.thread_time(), scan_people(settings.people)
        self._scan_cost = time.thread_time() - began
        identity = identity_of(settings.people)
        if (
            not (photos or may_be_empty)
            and last
            and last.model.names
            and last.origin.folder_identity != identity
        ):
            raise PeopleError(
                f"the people folder {settings.people} is empty, and is not the one that the model "
                "came from. Is it mounted? To start afresh, add a photo or use `fisherd forget`."
            )
        self._watch(identity)
        self._last_unwatched_state = self._unwatched_state()
        options = training.resolved(settings.recognition, settings.weights_folders)
        return training.fingerprint(photos, options), len(photos)

    def _train_if_outdated(self, *, insist: bool, may_be_empty: bool = False) -> bool:
        """Return False if training was interrupted, or the folder changed meanwhile."""
        wanted, photos = self._scan(may_be_empty)
        if not (self._on_disk and self._on_disk.origin.fingerprint == wanted):
            deadline = time.monotonic() + 120 + 2 * photos

            def keep_waiting() -> bool:
                if time.monotonic() > deadline:
                    raise ModelError("training took too long, and was stopped")
                if time.monotonic() > self._serve_outdated_at:
                    self._serve_outdated_model()
                return not self._stopping.is_set() and (insist or not self._wanted.is_set())

            candidate = self.settings.state / PARTIAL_FILES.replace("*", "candidate")
            try:
                if not train_in_child(self.settings, candidate, keep_waiting):
                    return False
                made = model_file.load(candidate, self.settings.weights_folders).origin
                now_wanted = self._scan(may_be_empty)[0]
                if made.build != build_id():
                    raise ModelError("fisherd was upgraded while it was running; restart it")
                # Whoever insists cannot wait for a quiet folder. The next round trains again.
                if made.fingerprint != now_wanted and not insist:
                    return False
                candidate.replace(self.settings.model_path)
            finally:
                clear_partial_files(self.settings.state)
            self.check_file(hold_back=False)
            if self.file_fault:
                raise ModelError(self.file_fault)
        elif not self.stored:
            self._serve(self._on_disk)
        return True

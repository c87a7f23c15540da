"""Carrying a change through its steps, now or after a failure."""

import logging
import os
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import suppress

from fisherd.errors import FisherdError, PeopleError, UnfinishedError
from fisherd.events.editor import JournalEditor
from fisherd.events.gate import Gate
from fisherd.household.changes import Change, ChangeLog, Step, keys_in
from fisherd.household.edits import FolderEdit
from fisherd.models.reloader import Reloader
from fisherd.people import names
from fisherd.people.folder import identity_of
from fisherd.people.name_changes import Forgetting, NameChange
from fisherd.system.file_names import printable
from fisherd.visits.catalogue import Catalogue
from fisherd.visits.recent import RecentFaces
from fisherd.visits.traces import Traces

log = logging.getLogger(__name__)

FAILURES = (FisherdError, OSError, sqlite3.Error)
_PARTS: dict[Step, str] = {
    "folder": "the people folder",
    "model": "the model and its cached faces",
    "history": "the history",
    "pictures": "the snapshots",
    "old_bytes": "old copies of events in the journal's files",
}
# A step waits while the one that it depends on is left.
_NEEDS: dict[Step, Step] = {"old_bytes": "history"}


def cause_of(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return printable(f"{error.filename}: " * bool(error.filename) + error.strerror)
    return str(error).rstrip(".")


class ChangeRunner:
    """Commits changes and runs their steps. Call it with the reloader paused."""

    def __init__(
        self, reloader: Reloader, journal: JournalEditor, gate: Gate, recent: RecentFaces
    ) -> None:
        self._reloader, self._journal, self._gate, self._recent = reloader, journal, gate, recent
        self._root = reloader.settings.people
        self.log = ChangeLog(reloader.settings.state)
        self.catalogue = Catalogue(journal.path)
        self.on_forget: list[Callable[[], None]] = []  # for others who hold faces in memory
        self._is_running = False
        self._causes: dict[Step, str] = {}  # why each step last failed
        for change in self.log.unfinished:
            if change.names and "model" in change.steps:
                gate.add(change.names)

    @property
    def fault(self) -> str | None:
        """What is unfinished, if anything. It names nobody, so it may be logged."""
        left = {_PARTS[step]: None for change in self.log.unfinished for step in change.steps}
        if self._is_running or not left:
            return None
        return (
            f"a change to the people is not finished in {', '.join(left)}; "
            "repeat it to see the cause"
        )

    def run(self, change: Change, photos: Sequence[bytes | memoryview] = ()) -> None:
        """Commit the change and carry it out. Raises `UnfinishedError` if some of it is left."""
        change.edit.check(self._root)
        if "folder" in change.steps:
            change.folder = os.path.realpath(self._root)
            change.folder_identity = identity_of(self._root)
        self._is_running = True
        try:
            self._commit(change, photos)
            self._run_steps(change, resumed=False)
        except OSError as error:
            raise UnfinishedError(
                f"this is not finished, since its progress could not be noted ({cause_of(error)}). "
                "Put that right, and run this again."
            ) from None
        finally:
            self._is_running = False
        if change.steps:
            raise self._unfinished(change, "this is not finished")

    def _commit(self, change: Change, photos: Sequence[bytes | memoryview]) -> None:
        try:
            self.log.begin(change, photos)
        except OSError as error:
            with suppress(OSError):
                self.log.clear_leftovers()
            raise PeopleError(
                f"nothing was changed, since {self._reloader.settings.state} cannot be written: "
                f"{error.strerror}"
            ) from None
        if change.names and "model" in change.steps:
            self._gate.add(change.names)

    def resume(self) -> None:
        """Try again whatever is left. What fails again stays left."""
        for change in self.log.unfinished:
            try:
                self._run_steps(change, resumed=True)
            except FAILURES as error:
                log.warning("A change to the people failed again: %s", type(error).__name__)
        with suppress(OSError):  # `forget` clears it again, and reports a failure
            self.log.clear_leftovers()

    def check_all_finished(self) -> None:
        for change in self.log.unfinished:
            raise self._unfinished(change, "a change to the people is not finished")

    def check_nothing_in_the_way(self, *involved: str | None) -> None:
        """Raise if an unfinished change must go first, or still involves one of these names."""
        keys = {names.key(name) for name in involved if name}
        for change in self.log.unfinished:
            shares_a_name = change.names and keys.intersection(keys_in(change.names))
            blocking = {"folder", "history"} | ({"model"} if shares_a_name else set())
            if blocking & set(change.steps):
                raise self._unfinished(change, "an earlier change to the people is not finished")

    def was_interrupted(self, wanted: NameChange) -> bool:
        """Whether this repeats a change that was cut short. Raises while some of it is left."""
        for change in self.log.unfinished:
            if change.names and keys_in(change.names) == keys_in(wanted):
                raise self._unfinished(change, "this is not finished")
        return self.log.take_receipt(wanted)

    def _unfinished(self, change: Change, headline: str) -> UnfinishedError:
        left = [
            _PARTS[step] + (f" ({self._causes[step]})" if step in self._causes else "")
            for step in change.steps
        ]
        return UnfinishedError(
            f"{headline}. Left to do: {'; '.join(left)}. Put that right, and run this again."
        )

    def _run_steps(self, change: Change, *, resumed: bool) -> None:
        """Run each step that is left. One that fails stays left, with its cause noted."""
        for step in list(change.steps):
            if _NEEDS.get(step) in change.steps:
                continue
            try:
                self._run_step(step, change)
            except FAILURES as error:
                self._causes[step] = cause_of(error)
                if step != "folder":
                    continue
                if not change.edit.has_added_all(self._root):
                    self._roll_back_additions(change, error)
                return
            self._causes.pop(step, None)
            change.steps.remove(step)
            if step == "folder":  # the one step that could do harm if it were repeated much later
                self.log.note_progress(change, with_receipt=resumed)
                self.log.clear_leftovers()
        if not any(each.names and "model" in each.steps for each in self.log.unfinished):
            self._gate.model_is_current()
        self.log.note_progress(change, with_receipt=resumed)

    def _roll_back_additions(self, change: Change, error: Exception) -> None:
        """Delete the photos added so far, and raise. Or a full disk would block every change."""
        self._check_folder(change)
        added, homes = change.edit.add, [path.rpartition("/")[0] for path in change.edit.add]
        change.edit, change.events = FolderEdit(remove=added, remove_if_empty=homes), []
        self.log.note_progress(change)
        self._run_step("folder", change)
        change.steps.clear()
        self.log.note_progress(change)
        self.log.clear_leftovers()
        raise PeopleError(
            f"nothing was changed, since a photo could not be stored: {cause_of(error)}"
        )

    def _check_folder(self, change: Change) -> None:
        """Raise unless the people folder is the one that the change was planned for."""
        if self._reloader.settings.model:
            raise PeopleError(f"it needs --people {change.folder} in place of a fixed model")
        if identity_of(self._root) == change.folder_identity:
            return
        if os.path.realpath(self._root) != change.folder:
            raise PeopleError(f"it began in {change.folder}; give that with --people")
        if not any(self._root.iterdir()):
            raise PeopleError(f"{self._root} is empty, and is another folder now; is it mounted?")

    def _run_step(self, step: Step, change: Change) -> None:
        if step in ("folder", "model"):
            self._check_folder(change)
        match step:
            case "folder":
                change.edit.apply(self._root, self.log.staging)
            case "model":
                forgets = isinstance(change.names, Forgetting)
                self._reloader.refresh(after_removal=forgets or bool(change.edit.remove))
            case "history" if change.names:
                self._recent.update_names(change.names)
                change.events_changed += self._journal.rewrite(change.names)
                self.catalogue.name_changed(change.names.person.name)
            case "history" if change.events:
                self._journal.announce(change.events)
            case "pictures":
                for drop_faces in self.on_forget:
                    drop_faces()
                self.log.clear_leftovers()
                change.pictures_erased = dict(
                    self._recent.erase(change.traces or Traces([], None, []))
                )
                change.traces = None
            case "old_bytes":
                self._journal.erase_old_bytes()

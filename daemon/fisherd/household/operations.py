"""The operations on people, the same for the commands and the page, with the daemon up or down.

Each plans its whole change first, and then hands it to the `Finisher`.
"""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from fisherd import protocol
from fisherd.errors import FisherdError, PeopleError
from fisherd.events.editor import JournalEditor
from fisherd.events.gate import Gate
from fisherd.household import requests
from fisherd.household.changes import Change, Step
from fisherd.household.correcting import plan_correction, plan_undoing
from fisherd.household.edits import FolderEdit
from fisherd.household.enrolling import plan_additions
from fisherd.household.finishing import Finisher
from fisherd.household.forgetting import plan_forgetting
from fisherd.household.renaming import faces_differ, plan_rename
from fisherd.household.requests import Enrolled, Forgotten, Person, PhotoReport, Renamed, Undone
from fisherd.household.roster import roster
from fisherd.household.survey import Survey
from fisherd.models.reloader import Reloader
from fisherd.people import names
from fisherd.people.folder import NOBODY, owner_of, scan_people
from fisherd.people.name_changes import Forgetting, PersonName, Renaming
from fisherd.system.file_names import printable
from fisherd.visits import history
from fisherd.visits.history import VisitEvents
from fisherd.visits.recent import Recent

_ERASING: list[Step] = ["history", "pictures", "old_bytes"]


def _nobody_called(name: str, everyone: Iterable[str]) -> PeopleError:
    spellings = {names.key(each): each for each in everyone}
    close = difflib.get_close_matches(names.key(name), spellings, 1)
    hint = f" Did you mean {spellings[close[0]]}?" if close else ""
    return PeopleError(f"nobody called {name} is enrolled or in the journal.{hint}")


def _corrected_event(visit: VisitEvents, seq: int, name: str | None) -> protocol.Corrected:
    """It points at an `identity` event, also where the user gave the `left` event's number."""
    first = visit.events[0]
    is_identity = any(event.seq == seq and not event.first_seen for event in visit.events)
    corrects = seq if is_identity else first.seq
    return protocol.Corrected(source=first.source, corrects=corrects, track=first.track, name=name)


class Household:
    def __init__(
        self, reloader: Reloader, journal: JournalEditor, gate: Gate, recent: Recent
    ) -> None:
        self._reloader, self._journal, self._recent = reloader, journal, recent
        self._settings = reloader.settings
        self.finisher = Finisher(reloader, journal, gate, recent)

    def perform(self, request: requests.HouseholdRequest) -> Any:
        """The result has the request's `result_type`."""
        match request:
            case requests.Enrol():
                return self.enrol(request)
            case requests.Rename():
                return self.rename(request)
            case requests.Forget():
                return self.forget(request)
            case requests.Correct():
                return self.correct(request)
            case requests.UndoCorrection():
                return self.undo_correction(request)
            case requests.RemovePhoto():
                return self.remove_photo(request)
            case requests.ListPeople():
                return self.people(fresh=True)
            case requests.FinishChanges():
                return self.finish_changes()

    def _check_model_is_ours(self) -> None:
        if model := self._settings.model:
            raise FisherdError(
                f"this daemon serves {model} and never trains. Change the people where that "
                "file is made, run `fisherd train`, and replace it."
            )

    @contextmanager
    def _turn(self, *involved: str | None) -> Iterator[None]:
        """Keep training and other changes out, and first finish the earlier changes."""
        with self._reloader.paused():
            self.finisher.resume()
            self.finisher.check_nothing_in_the_way(*involved)
            yield

    def finish_changes(self) -> None:
        with self._turn():
            self.finisher.check_all_finished()

    def _note_what_training_skipped(self, reports: list[PhotoReport]) -> None:
        """A photo that was cut down is examined again, and may fare worse."""
        skipped = self._reloader.stored.origin.skipped if self._reloader.stored else {}
        for report in reports:
            if why := skipped.get(report.stored_as or ""):
                report.skipped, report.problem = why, "unusable"

    def enrol(self, request: requests.Enrol) -> Enrolled:
        self._check_model_is_ours()
        name = names.checked(request.name)
        with self._turn(name):
            survey = Survey(self._settings)
            name = names.spelling_among(survey.everyone, name)
            model = self._reloader.refresh().model if survey.outcomes else None
            plan = plan_additions(
                survey, name, survey.home_of(name), request.photos, force=request.force, model=model
            )
            if plan.edit:
                self.finisher.run(Change(["folder", "model"], plan.edit), plan.contents)
            self._note_what_training_skipped(plan.reports)
        return Enrolled(name, plan.reports)

    def rename(self, request: requests.Rename) -> Renamed:
        self._check_model_is_ours()
        old, new = names.normal(request.name), names.checked(request.new_name)
        with self._turn(old, new):
            survey = Survey(self._settings)
            old = names.spelling_among(survey.everyone, old)
            others = [name for name in survey.everyone if name != old]
            if joins := names.spelling_among(others, new) in others:
                new = names.spelling_among(others, new)
            change = Renaming(PersonName.among(survey.everyone, old), new)
            if old not in survey.everyone and not self._journal.has_named(change.person):
                if self.finisher.was_begun(change):
                    return Renamed("finished", new)
                raise _nobody_called(old, survey.everyone)
            merges = joins and bool(survey.photos_of(new))
            differ = merges and faces_differ(survey, old, new)
            if merges and not request.merge:
                return Renamed("taken", new, differ)
            edit = plan_rename(survey, old, new, joins=joins)
            self.finisher.run(done := Change(["folder", "model", "history"], edit, change))
        return Renamed("merged" if merges else "renamed", new, differ, done.events_changed)

    def forget(self, request: requests.Forget) -> Forgotten:
        name = names.normal(request.name)
        with self._turn(name):
            survey = None if self._settings.model else Survey(self._settings)
            served = (
                [p.name for p in roster(self._reloader.stored)] if self._reloader.stored else []
            )
            everyone = survey.everyone if survey else served
            former = tuple(self.finisher.log.former_names(name))
            change = Forgetting(PersonName.among(everyone, name, former), former)
            is_served = any(map(change.person.matches, served))
            if is_served:
                self._check_model_is_ours()
            if survey:
                edit, result = plan_forgetting(survey, change.person.name)
            else:
                edit, result = FolderEdit(), Forgotten(change.person.name)
            if not (edit or is_served or self._journal.has_named(change.person)):
                if self.finisher.was_begun(change):
                    return Forgotten(name, "finished")
                raise _nobody_called(name, everyone)
            steps: list[Step] = ["folder", "model", *_ERASING] if survey else [*_ERASING]
            self.finisher.run(done := Change(steps, edit, change))
        result.events = done.events_changed
        return result

    def _visit_with(self, seq: int) -> VisitEvents | None:
        self._journal.flush()
        return history.visit_with(self._settings.journal_path, seq)

    def _mark_recent(self, visit: VisitEvents, corrected_to: str | None) -> None:
        for event in visit.events:
            if face := self._recent.find(event.seq):
                face.corrected_to = corrected_to

    def _keep_listed(self, edit: FolderEdit, survey: Survey, visit: VisitEvents | None) -> None:
        """Someone who loses their last photo keeps their folder if other visits bear their name."""
        seqs = {event.seq for event in visit.events} if visit else set()
        for folder in [each for each in edit.remove_if_empty if not each.startswith(NOBODY)]:
            person = PersonName.among(survey.everyone, names.normal(folder))
            is_last = all(photo.path in edit.remove for photo in survey.photos_of(person.name))
            if is_last and self._journal.has_named(person, except_corrections_of=seqs):
                edit.remove_if_empty.remove(folder)

    def correct(self, request: requests.Correct) -> requests.Corrected:
        self._check_model_is_ours()
        name = None if request.name is None else names.checked(request.name)
        with self._turn(name):
            if (visit := self._visit_with(request.seq)) is None:
                raise FisherdError(f"the journal has no `identity` or `left` event {request.seq}")
            survey = Survey(self._settings)
            name = name and names.spelling_among(survey.everyone, name)
            seqs = [request.seq, *(event.seq for event in reversed(visit.events))]
            face = next(filter(None, map(self._recent.find, seqs)), None)
            plan = plan_correction(survey, request, name, visit, face)
            self._keep_listed(plan.edit, survey, visit)
            event = _corrected_event(visit, request.seq, name)
            change = Change(["folder", "model", "history"], plan.edit, event=event)
            self.finisher.run(change, plan.contents)
            self._note_what_training_skipped(plan.reports)
            self._mark_recent(visit, name or "")
        return requests.Corrected(name, plan.reports[0])

    def undo_correction(self, request: requests.UndoCorrection) -> Undone:
        self._check_model_is_ours()
        with self._turn():
            visit, event = self._visit_with(request.seq), None
            # A photo with that `seq` may also come from a journal that has since been replaced.
            corrected = visit if visit and visit.is_corrected else None
            edit = plan_undoing(survey := Survey(self._settings), request.seq, corrected)
            self._keep_listed(edit, survey, visit)
            if not (visit or edit):
                raise FisherdError(f"neither the journal nor a photo tells of event {request.seq}")
            if corrected:
                event = _corrected_event(corrected, request.seq, corrected.events[-1].name)
                event.undone = True
            if edit or event:
                self.finisher.run(Change(["folder", "model", "history"], edit, event=event))
            if visit:
                self._mark_recent(visit, None)
        return Undone(history=event is not None, photos=len(edit.remove))

    def remove_photo(self, request: requests.RemovePhoto) -> None:
        """A last photo leaves an empty folder, so its person is listed and can be forgotten."""
        self._check_model_is_ours()
        with self._turn():
            paths = (photo.path for photo in scan_people(self._settings.people))
            # Only a path that the scan itself gives is ever touched.
            if not (found := [path for path in paths if printable(path) == request.path]):
                raise PeopleError("there is no such photo")
            edit = FolderEdit(remove=found, make=[owner_of(p) for p in found if "/" not in p])
            self.finisher.run(Change(["folder", "model"], edit))

    def people(self, *, fresh: bool) -> list[Person]:
        """With `fresh`, from the folder as it is now. Otherwise from the served model."""
        stored, folder = (
            self._reloader.stored,
            None if self._settings.model else self._settings.people,
        )
        if fresh and folder:
            with self._reloader.paused():
                self.finisher.resume()
                stored = self._reloader.refresh()
        everyone = roster(stored, folder) if stored else []
        seen = history.last_seen(
            self._settings.journal_path, (p.name for p in everyone if p.photos)
        )
        for person in everyone:
            if at := seen.get(names.key(person.name)):
                person.last_seen = protocol.timestamp(at)
        return everyone

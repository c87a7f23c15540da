"""The operations on people, the same for the commands and the page, with the daemon up or down.

Each plans its whole change first, and then hands it to the `ChangeRunner`.
"""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from msgspec.structs import replace

from fisherd import protocol
from fisherd.domain import NOBODY
from fisherd.errors import FisherdError, NotFoundError
from fisherd.events.editor import JournalEditor
from fisherd.events.gate import Gate
from fisherd.household import requests
from fisherd.household.changes import Change, Step
from fisherd.household.correcting import corrected_event, plan_correction, plan_undoing
from fisherd.household.edits import FolderEdit
from fisherd.household.enrolling import plan_additions
from fisherd.household.forgetting import plan_forgetting, traces_of
from fisherd.household.renaming import faces_differ, plan_rename
from fisherd.household.requests import Enrolled, Forgotten, Person, PhotoReport, Renamed, Undone
from fisherd.household.roster import roster
from fisherd.household.steps import ChangeRunner
from fisherd.household.survey import Survey
from fisherd.models.reloader import Reloader
from fisherd.people import names
from fisherd.people.folder import owner_of, real_paths
from fisherd.people.name_changes import Forgetting, PersonName, Renaming
from fisherd.visits.catalogue import VisitEvents
from fisherd.visits.history import Visit
from fisherd.visits.questions import match_now
from fisherd.visits.recent import RecentFaces
from fisherd.visits.selection import Selection
from fisherd.visits.traces import Traces

_ERASING: list[Step] = ["history", "pictures", "old_bytes"]


def _nobody_called(name: str, everyone: Iterable[str]) -> NotFoundError:
    spellings = {names.key(each): each for each in everyone}
    close = difflib.get_close_matches(names.key(name), spellings, 1)
    hint = f" Did you mean {spellings[close[0]]}?" if close else ""
    return NotFoundError(f"nobody called {name} is enrolled or in the journal.{hint}")


class Household:
    def __init__(
        self, reloader: Reloader, journal: JournalEditor, gate: Gate, recent: RecentFaces
    ) -> None:
        self._reloader, self._journal, self._recent = reloader, journal, recent
        self._settings = reloader.settings
        self.changes = ChangeRunner(reloader, journal, gate, recent)

    def perform(self, request: requests.HouseholdRequest) -> Any:
        """Run the request's operation, and return its `result_type`."""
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
    def _exclusive(self, *involved: str | None) -> Iterator[None]:
        """Keep training and other changes out, after finishing the earlier changes."""
        with self._reloader.paused():
            self.changes.resume()
            self.changes.check_nothing_in_the_way(*involved)
            yield

    @contextmanager
    def editing(self) -> Iterator[None]:
        """For a change to the people folder that is planned elsewhere, and given to `changes`."""
        self._check_model_is_ours()
        with self._exclusive():
            yield

    def finish_changes(self) -> None:
        with self._exclusive():
            self.changes.check_all_finished()

    def _note_what_training_skipped(self, reports: list[PhotoReport]) -> None:
        """Mark the stored photos that training skipped. A cropped one may fare worse there."""
        skipped = self._reloader.stored.origin.skipped if self._reloader.stored else {}
        for report in reports:
            if why := skipped.get(report.stored_as or ""):
                report.skipped, report.problem = why, "unusable"

    def enrol(self, request: requests.Enrol) -> Enrolled:
        self._check_model_is_ours()
        name = names.checked(request.name)
        with self._exclusive(name):
            survey = Survey(self._settings)
            name = names.spelling_among(survey.everyone, name)
            model = self._reloader.refresh().model if survey.outcomes else None
            plan = plan_additions(
                survey, name, survey.home_of(name), request.photos, force=request.force, model=model
            )
            if plan.edit:
                self.changes.run(Change(["folder", "model"], plan.edit), plan.contents)
            self._note_what_training_skipped(plan.reports)
        return Enrolled(name, plan.reports)

    def _is_someone_elses(self, name: str, survey: Survey, renamed: str) -> bool:
        """Whether anyone but the person being `renamed` has photos or visits under that name."""
        if name != renamed and survey.photos_of(name):
            return True
        is_new = names.key(name) != names.key(renamed)
        return is_new and self._journal.has_named(PersonName(name))

    def rename(self, request: requests.Rename) -> Renamed:
        self._check_model_is_ours()
        old, new = names.normal(request.name), names.checked(request.new_name)
        with self._exclusive(old, new):
            survey = Survey(self._settings)
            old = names.spelling_among(survey.everyone, old)
            others = [name for name in survey.everyone if name != old]
            if joins := names.spelling_among(others, new) in others:
                new = names.spelling_among(others, new)
            change = Renaming(PersonName.among(survey.everyone, old), new)
            if old not in survey.everyone and not self._journal.has_named(change.person):
                if self.changes.was_interrupted(change):
                    return Renamed("finished", new)
                raise _nobody_called(old, survey.everyone)
            merges = self._is_someone_elses(new, survey, old)
            differ = merges and faces_differ(survey, old, new)
            if merges and not request.merge:
                return Renamed("taken", new, differ)
            edit = plan_rename(survey, old, new, joins=joins)
            self.changes.run(done := Change(["folder", "model", "history"], edit, change))
        return Renamed("merged" if merges else "renamed", new, differ, done.events_changed)

    def forget(self, request: requests.Forget) -> Forgotten:
        name = names.normal(request.name)
        with self._exclusive(name):
            survey = None if self._settings.model else Survey(self._settings)
            stored = self._reloader.stored
            served = [person.name for person in roster(stored)] if stored else []
            everyone = survey.everyone if survey else served
            former = tuple(self.changes.log.former_names(name))
            change = Forgetting(PersonName.among(everyone, name, former), former)
            is_served = any(map(change.person.matches, served))
            if is_served:
                self._check_model_is_ours()
            if survey:
                edit, result = plan_forgetting(survey, change.person.name)
            else:
                edit, result = FolderEdit(), Forgotten(change.person.name)
            if not (edit or is_served or self._journal.has_named(change.person)):
                if self.changes.was_interrupted(change):
                    return Forgotten(name, "finished")
                raise _nobody_called(name, everyone)
            steps: list[Step] = ["folder", "model", *_ERASING] if survey else [*_ERASING]
            traces = self._traces_of(change.person, survey)
            self.changes.run(done := Change(steps, edit, change, traces=traces))
        result.events, result.pictures = done.events_changed, done.pictures_erased.get("them", 0)
        result.unknown_pictures = done.pictures_erased.get("unknown", 0)
        return result

    def _traces_of(self, person: PersonName, survey: Survey | None) -> Traces:
        recogniser = self._reloader.recogniser
        observer = survey.observer if survey else recogniser.observer if recogniser else None
        may_have_any = self._recent.snapshots.files.have_a_folder()
        visits = self._visits(Selection(name=[person.name])) if may_have_any else []
        theirs = [visit for visit in visits if person.matches(visit.name)]
        space = observer.space if observer else None
        return traces_of(survey, person.name, theirs, self._recent, space)

    def _visit_with(self, seq: int) -> VisitEvents | None:
        self._journal.despite_damage(self._journal.flush)
        return self._journal.despite_damage(lambda: self.changes.catalogue.find(seq))

    def _visits(self, selection: Selection) -> list[Visit]:
        self._journal.despite_damage(self._journal.flush)
        return self._journal.despite_damage(lambda: self.changes.catalogue.oldest_first(selection))

    def _other_visits(self, visit: Visit) -> list[Visit]:
        """Those of the same visitor."""
        if not visit.visitor:
            return []
        theirs = self._visits(Selection(visitor=[visit.visitor], named_too=True))
        return [each for each in theirs if each.seq != visit.seq]

    def _mark_recent(self, visits: Iterable[Visit], corrected_to: str | None) -> None:
        seqs = {seq for visit in visits for seq in (visit.seq, visit.last_identity)}
        for face in self._recent.newest_first():
            if face.event.seq in seqs:
                face.corrected_to = corrected_to

    def _keep_folders_of_people_in_history(
        self, edit: FolderEdit, survey: Survey, asked: VisitEvents | None, others: list[Visit]
    ) -> None:
        """Keep the folder of someone who loses their last photo, if other visits name them."""
        seqs = {each.seq for each in (*(asked.events if asked else ()), *others)}
        for folder in {each for each in edit.remove_if_empty if not each.startswith(NOBODY)}:
            person = PersonName.among(survey.everyone, names.normal(folder))
            is_last = all(photo.path in edit.remove for photo in survey.photos_of(person.name))
            if is_last and self._journal.has_named(person, except_corrections_of=seqs):
                edit.remove_if_empty = [each for each in edit.remove_if_empty if each != folder]

    def closest_to(self, visit: Visit) -> str | None:
        """The enrolled person whom its face is most like, while that is kept."""
        if recent := self._recent.find(visit.last_identity):
            return recent.closest
        kept = self._recent.face_of(visit)
        match = match_now(kept.faceprint, self._reloader.recogniser) if kept else None
        return match.closest if match else None

    def correct(self, request: requests.Correct) -> requests.Corrected:
        self._check_model_is_ours()
        name = None if request.name is None else names.checked(request.name)
        denies = None if request.denies is None else names.checked(request.denies)
        with self._exclusive(name):
            if (asked := self._visit_with(request.seq)) is None:
                raise NotFoundError(f"the journal has no `identity` or `left` event {request.seq}")
            survey, visit = Survey(self._settings), asked.visit
            name = name and names.spelling_among(survey.everyone, name)
            request = replace(request, name=name, denies=denies)
            others = self._other_visits(visit) if request.all_visits else []
            # A visit that was given another name by itself keeps it.
            others = [each for each in others if each.name in (None, visit.name, name)]
            closest = None if name else self.closest_to(visit)
            plan = plan_correction(survey, request, asked, others, self._recent, closest)
            self._keep_folders_of_people_in_history(plan.edit, survey, asked, others)
            events = [corrected_event(visit, name, corrects=asked.identity_for(request.seq))]
            events += [corrected_event(each, name, follows=visit.seq) for each in others]
            change = Change(["folder", "model", "history"], plan.edit, events=events)
            self.changes.run(change, plan.contents)
            self._note_what_training_skipped(plan.reports)
            self._mark_recent([visit, *others], name or "")
        return requests.Corrected(name, plan.reports[0], len(events), plan.reports[1:])

    def undo_correction(self, request: requests.UndoCorrection) -> Undone:
        self._check_model_is_ours()
        with self._exclusive():
            asked = self._visit_with(request.seq)
            # A photo with that `seq` may also come from a journal that has since been replaced.
            own = [asked.visit] if asked and asked.visit.is_corrected else []
            others = [
                each
                for each in (self._other_visits(asked.visit) if asked else ())
                if each.is_corrected
                and (request.all_visits or (own and each.follows == own[0].seq))
            ]
            edit = plan_undoing(survey := Survey(self._settings), request.seq, own + others)
            self._keep_folders_of_people_in_history(edit, survey, asked, others)
            if not (asked or edit):
                raise NotFoundError(f"neither the journal nor a photo tells of event {request.seq}")
            events = [corrected_event(each, each.named_as, undone=True) for each in own + others]
            if asked and own:
                events[0].corrects = asked.identity_for(request.seq)
            if edit or events:
                self.changes.run(Change(["folder", "model", "history"], edit, events=events))
            self._mark_recent(own + others, None)
        return Undone(bool(events), len(edit.remove), len(events))

    def remove_photo(self, request: requests.RemovePhoto) -> None:
        """Delete a photo. A last one leaves an empty folder, so that its person stays listed."""
        self._check_model_is_ours()
        with self._exclusive():
            if not (found := real_paths(self._settings.people, [request.path])):
                raise NotFoundError("there is no such photo")
            edit = FolderEdit(remove=found, make=[owner_of(p) for p in found if "/" not in p])
            self.changes.run(Change(["folder", "model"], edit))

    def people(self, *, fresh: bool) -> list[Person]:
        """List everyone: with `fresh` from the folder as it is now, or else from the model."""
        stored = self._reloader.stored
        folder = None if self._settings.model else self._settings.people
        if fresh and folder:
            with self._reloader.paused():
                self.changes.resume()
                stored = self._reloader.refresh()
        everyone = roster(stored, folder) if stored else []
        wanted = [person.name for person in everyone if person.photos]
        seen = self._journal.despite_damage(lambda: self.changes.catalogue.last_seen(wanted))
        for person in everyone:
            if at := seen.get(person.name):
                person.last_seen = protocol.timestamp(at)
        return everyone

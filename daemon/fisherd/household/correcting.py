"""Planning a correction. Its photo is named after the visit, so it can be found at any time."""

from pathlib import Path

from fisherd.household.edits import FolderEdit
from fisherd.household.enrolling import Additions, plan_additions
from fisherd.household.requests import Correct, Offered, PhotoReport
from fisherd.household.survey import Survey
from fisherd.people import names
from fisherd.people.folder import NOBODY, CorrectedVisit, denied_name, visit_of
from fisherd.visits.history import VisitEvents
from fisherd.visits.recent import RecentFace


def plan_undoing(survey: Survey, seq: int, visit: VisitEvents | None) -> FolderEdit:
    """Plan to delete the visit's photos. With no visit, they are found by `seq`."""
    paths = [
        outcome.path
        for outcome in survey.outcomes
        if (of := visit_of(outcome.path)) and (of.id == visit.id if visit else of.seq == seq)
    ]
    return FolderEdit(remove=paths, remove_if_empty=[str(Path(path).parent) for path in paths])


def _mistaken_for(
    request: Correct, visit: VisitEvents, face: RecentFace | None, earlier: list[str]
) -> str | None:
    """The name that a `--nobody` denies: the one the user saw, or else the nearest."""
    events = sorted(visit.events, key=lambda event: (event.seq == request.seq, event.seq))
    guesses = [event.name for event in reversed(events)] + [face.closest if face else None]
    guesses += [denied_name(path) for path in earlier if path.startswith(f"{NOBODY}/")]
    return next(filter(None, guesses), None)


def _standing_denials(survey: Survey, name: str) -> list[str]:
    """Notes on the counter-examples that an answer with no face cannot be compared with."""
    return [
        f"visit {visit.seq} still counts as not {name}. If that was a slip: "
        f"fisherd correct {visit.seq} --undo"
        for example in survey.counter_examples(name)
        if (visit := visit_of(example.path))
    ]


def plan_correction(
    survey: Survey, request: Correct, name: str | None, visit: VisitEvents, face: RecentFace | None
) -> Additions:
    """Plan to store the visit's face, in place of the photo of its last correction.

    That photo is used again if the face is no longer in memory.
    """
    undoing, label = plan_undoing(survey, request.seq, visit), f"event {request.seq}"
    if not (face or undoing.remove):
        report = PhotoReport(label, "its face is no longer in memory", problem="unusable")
        report.notes += _standing_denials(survey, name) if name else []
        return Additions(reports=[report])
    data = face.jpeg() if face else (survey.root / undoing.remove[0]).read_bytes()
    survey.leave_out(undoing.remove)
    denied = _mistaken_for(request, visit, face, undoing.remove)
    denied = denied and names.spelling_among(survey.everyone, denied)
    if name:
        home = survey.home_of(name)
    else:
        home = survey.home_of(denied, under=NOBODY) if denied else NOBODY
    stem, photo = (
        CorrectedVisit(visit.events[0].seq, visit.id).stem,
        Offered(label, memoryview(data)),
    )
    plan = plan_additions(survey, name, home, [photo], force=request.force, stem=stem)
    if name is None and not plan.reports[0].skipped:
        plan.reports[0].notes.append(f"this face now counts as not {denied or 'anyone'}")
    plan.edit.remove += undoing.remove
    plan.edit.remove_if_empty += undoing.remove_if_empty
    return plan

"""Planning a correction. Its photo is named after the visit, so it can be found at any time."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from fisherd import protocol
from fisherd.domain import NOBODY
from fisherd.household.edits import FolderEdit
from fisherd.household.enrolling import Additions, plan_additions
from fisherd.household.requests import Correct, Offered, PhotoReport
from fisherd.household.survey import Survey
from fisherd.people import names
from fisherd.people.folder import CorrectedVisit, denied_name, visit_of
from fisherd.visits.catalogue import VisitEvents
from fisherd.visits.history import Visit
from fisherd.visits.recent import RecentFaces

MOST_VIEWS = 5  # that one answer enrols


def plan_undoing(survey: Survey, seq: int, visits: Sequence[Visit]) -> FolderEdit:
    """Plan to delete the visits' photos. With no visit, they are found by `seq`."""
    ids = {visit.id for visit in visits}
    paths = [
        outcome.path
        for outcome in survey.outcomes
        if (of := visit_of(outcome.path)) and (of.id in ids if ids else of.seq == seq)
    ]
    return FolderEdit(remove=paths, remove_if_empty=[str(Path(path).parent) for path in paths])


def corrected_event(visit: Visit, name: str | None, **changes: object) -> protocol.Corrected:
    event = protocol.Corrected(
        source=visit.source, corrects=visit.seq, track=visit.track, name=name
    )
    return replace(event, **changes)


def _mistaken_for(
    request: Correct, asked: VisitEvents, closest: str | None, earlier: list[str]
) -> str | None:
    """The name that a `--nobody` denies: the one the user saw, or else the nearest."""
    events = sorted(asked.events, key=lambda event: (event.seq == request.seq, event.seq))
    guesses = [request.denies, *(event.name for event in reversed(events)), closest]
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


def _best_faces(
    survey: Survey, faces: RecentFaces, own: Visit, others: Sequence[Visit]
) -> dict[int, bytes]:
    """By their visits' `seq`. The photo of a last correction serves once a face is gone."""
    kept_faces = {visit.seq: faces.face_of(visit) for visit in others}
    stored = {of.id: each.path for each in survey.outcomes if (of := visit_of(each.path))}
    ranked = sorted(
        others, key=lambda visit: -kept.quality if (kept := kept_faces[visit.seq]) else 0
    )
    found: dict[int, bytes] = {}
    for visit in (own, *ranked):
        if jpeg := faces.jpeg_of(visit):
            found[visit.seq] = jpeg
        elif visit.id in stored:
            found[visit.seq] = (survey.root / stored[visit.id]).read_bytes()
        if len(found) == MOST_VIEWS:
            break
    return found


def plan_correction(
    survey: Survey,
    request: Correct,
    asked: VisitEvents,
    others: Sequence[Visit],
    faces: RecentFaces,
    closest: str | None,
) -> Additions:
    """Plan to store the visits' best faces, in place of the photos of their last corrections.

    The first report is of the visit that was asked about. With `force`, only that one is stored,
    since the user has vouched for no other.
    """
    name, own = request.name, asked.visit
    undoing = plan_undoing(survey, request.seq, [own, *others])
    found = _best_faces(survey, faces, own, () if request.force else others)
    labels = {seq: f"visit {seq}" for seq in found} | {own.seq: f"event {request.seq}"}
    plan = Additions()
    if found:
        survey.leave_out(undoing.remove)
        denied = _mistaken_for(request, asked, closest, undoing.remove)
        denied = denied and names.spelling_among(survey.everyone, denied)
        if name:
            home = survey.home_of(name)
        else:
            home = survey.home_of(denied, under=NOBODY) if denied else NOBODY
        ids = {visit.seq: visit.id for visit in (own, *others) if visit.seq in found}
        stems = [CorrectedVisit(seq, ids[seq]).stem for seq in found]
        photos = [Offered(labels[seq], memoryview(jpeg)) for seq, jpeg in found.items()]
        plan = plan_additions(survey, name, home, photos, force=request.force, stems=stems)
        for report in plan.reports:
            if name is None and not report.skipped:
                report.notes.append(f"this face now counts as not {denied or 'anyone'}")
    if own.seq not in found:
        report = PhotoReport(
            labels[own.seq],
            "its face is no longer in memory, and no picture of it is kept",
            problem="unusable",
        )
        report.notes += _standing_denials(survey, name) if name else []
        plan.reports.insert(0, report)
    plan.edit.remove += undoing.remove
    plan.edit.remove_if_empty += undoing.remove_if_empty
    return plan

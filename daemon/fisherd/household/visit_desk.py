"""What the page and the API ask about visits, with typed results."""

from collections.abc import Iterator
from datetime import date
from itertools import islice

from msgspec import Struct

from fisherd.domain import Reason, Verdict
from fisherd.events.editor import JournalEditor
from fisherd.household.operations import Household
from fisherd.models.reloader import Reloader
from fisherd.protocol import timestamp
from fisherd.visits import questions
from fisherd.visits.catalogue import Cursor
from fisherd.visits.history import Visit
from fisherd.visits.recent import KeptFace, RecentFaces
from fisherd.visits.selection import Selection

MOST_VISITS_SEARCHED = 5000  # for questions, since most may have lost their faces


class VisitView(Struct):
    """One person at one source, from arrival to leaving."""

    seq: int  # of its first event; it stands for the visit
    first: str
    last: str
    day: date  # on which it began, by the daemon's clock
    source: str
    file: str | None
    verdict: Verdict  # this and `name` are as they stand now, after any correction or rename
    name: str | None
    reason: Reason | None
    named_as: str | None  # the name that it had before any correction
    corrected: bool
    can_undo: bool
    score: float | None
    threshold: float | None
    closest: str | None  # the enrolled person whom the face is most like, while the face is kept
    nearest: str | None  # the path of that person's photo that is most like it, for a recent visit
    visitor: str | None
    visitor_visits: int  # how many visits that visitor has, this one included
    has_face: bool
    has_scene: bool


class VisitPage(Struct):
    visits: list[VisitView]
    next: str | None  # the `cursor` for the following page


class DayCount(Struct):
    day: date
    visits: int


class Question(Struct):
    """Is this `name`?"""

    visit: VisitView
    name: str
    score: float
    settles: int  # how many other questions a yes is likely to settle


class VisitDesk:
    def __init__(
        self, household: Household, journal: JournalEditor, faces: RecentFaces, reloader: Reloader
    ) -> None:
        self._household, self._journal, self._faces = household, journal, faces
        self._reloader, self._catalogue = reloader, household.changes.catalogue

    def view_of(self, visit: Visit) -> VisitView:
        visitor, recent = visit.unnamed_visitor, self._faces.find(visit.last_identity)
        return VisitView(
            seq=visit.seq,
            first=timestamp(visit.first),
            last=timestamp(visit.last),
            day=date.fromtimestamp(visit.first),
            source=visit.source,
            file=visit.file,
            verdict=visit.verdict,
            name=visit.name,
            reason=visit.reason,
            named_as=visit.named_as,
            corrected=visit.is_corrected,
            can_undo=visit.is_corrected and not self._reloader.settings.model,
            score=visit.score,
            threshold=visit.threshold,
            closest=self._household.closest_to(visit),
            nearest=recent.nearest if recent else None,
            visitor=visitor,
            visitor_visits=self._catalogue.visits_of(visitor) if visitor else 0,
            has_face=self._faces.face_of(visit) is not None,
            has_scene=self._faces.snapshots.files.path_now(visit.snapshot) is not None,
        )

    def find(self, seq: int) -> Visit | None:
        """The visit that an `identity` or `left` event belongs to."""
        found = self._journal.despite_damage(lambda: self._catalogue.find(seq))
        return found.visit if found else None

    def page(self, selection: Selection, after: Cursor | None, limit: int) -> VisitPage:
        visits = self._journal.despite_damage(
            lambda: list(islice(self._catalogue.newest_first(selection, after), limit + 1))
        )
        more = Cursor.of(visits[limit - 1]).text if len(visits) > limit else None
        return VisitPage([self.view_of(visit) for visit in visits[:limit]], more)

    def days(self, selection: Selection) -> list[DayCount]:
        return self._journal.despite_damage(
            lambda: [DayCount(*each) for each in self._catalogue.days(selection)]
        )

    def all_of(self, selection: Selection) -> list[Visit]:
        """Oldest first, as `history` has them."""
        return self._journal.despite_damage(lambda: self._catalogue.oldest_first(selection))

    def _unanswered(self) -> Iterator[tuple[Visit, KeptFace]]:
        unnamed = self._catalogue.newest_first(Selection(verdict=("uncertain", "stranger")))
        for visit in islice(unnamed, MOST_VISITS_SEARCHED):
            if not visit.is_corrected and (kept := self._faces.face_of(visit)):
                yield visit, kept

    def questions(self, count: int) -> list[Question]:
        if (recogniser := self._reloader.recogniser) is None or self._reloader.settings.model:
            return []
        found = self._journal.despite_damage(
            lambda: questions.most_useful_first(self._unanswered(), recogniser, count)
        )
        return [
            Question(self.view_of(q.visit), q.name, round(q.score, 4), q.settles) for q in found
        ]

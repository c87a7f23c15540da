"""The routes for visits: lists, pictures, corrections, questions, and whether pictures are kept."""

import csv
import io
from itertools import chain
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct, field

from fisherd.domain import Verdict
from fisherd.household import requests
from fisherd.household.requests import Corrected, Seq, Undone
from fisherd.household.visit_desk import DayCount, Question, VisitPage, VisitView
from fisherd.service.daemon import Daemon
from fisherd.visits import history, tables
from fisherd.visits.catalogue import Cursor
from fisherd.visits.history import Visit
from fisherd.visits.picture_files import id_of
from fisherd.visits.selection import Selection, span_of
from fisherd.web.wire import Download, Jpeg, Refusal, Routes

WHAT_IS_STORED = (
    "For each visit, a colour picture of the face and one of the whole scene, and the measurements "
    "of the faces in it, which tell when a visitor comes again. That includes strangers and "
    "passers-by. They stay on this machine, are left out of backups, and are erased when their "
    "time is up, when their space is full, or when you turn this off."
)


class Filters(Struct, forbid_unknown_fields=True):
    """`from` and `to` are local dates or ISO times; `to` includes its day. Lists may repeat."""

    start: str | None = field(default=None, name="from")
    end: str | None = field(default=None, name="to")
    name: list[str] = []
    source: list[str] = []
    verdict: list[Verdict] = []
    visitor: list[str] = []

    def selection(self) -> Selection:
        wanted = self.name, self.source, self.verdict, self.visitor
        return Selection(*span_of(self.start, self.end), *wanted)


class PageFilters(Filters):
    cursor: str | None = None
    limit: Annotated[int, Meta(ge=1, le=500)] = 50


class ExportFilters(Filters):
    format: Literal["csv", "json"] = "csv"
    daily: bool = False  # each person's first and last sighting of each day, in place of visits


class Correction(Struct, forbid_unknown_fields=True):
    name: str | None
    force: bool = False
    all_visits: bool = False
    denies: str | None = None  # with a null name: whom it is not, if not the nearest person


class UndoScope(Struct, forbid_unknown_fields=True):
    all_visits: bool = False


class QuestionCount(Struct, forbid_unknown_fields=True):
    limit: Annotated[int, Meta(ge=1, le=100)] = 10


class Answer(Struct, forbid_unknown_fields=True):
    name: str  # whom the question was about
    answer: Literal["yes", "no", "skip"]


class Answered(Struct):
    correction: Corrected | None  # null for a skip


class Keeping(Struct):
    hours: float  # 0 while no pictures are kept
    editable: bool  # false if the TOML file sets it
    pictures: int
    megabytes: float
    max_megabytes: int
    stores: str  # what keeping pictures stores, for people to read


class NewKeeping(Struct, forbid_unknown_fields=True):
    hours: Annotated[float, Meta(ge=0, le=1e6)]


def _visit(daemon: Daemon, seq: int) -> Visit:
    if not (visit := daemon.visits.find(seq)):
        raise Refusal(404, f"the journal has no visit with event {seq}")
    return visit


def _add_lists(routes: Routes, daemon: Daemon) -> None:
    @routes.add("GET", "/visits")
    def list_visits(query: PageFilters) -> VisitPage:
        """Visits, newest first. Give a page's `next` as the `cursor` for the following one."""
        after = Cursor.parse(query.cursor) if query.cursor else None
        return daemon.visits.page(query.selection(), after, query.limit)

    @routes.add("GET", "/visits/days")
    def list_days(query: Filters) -> list[DayCount]:
        """The days on which such visits began, newest first."""
        return daemon.visits.days(query.selection())

    @routes.add("GET", "/visits/export")
    def export_visits(query: ExportFilters) -> Download:
        """All such visits, oldest first, with the columns of `fisherd history`."""
        visits = daemon.visits.all_of(selection := query.selection())
        if query.daily:
            days = history.days(visits, selection.start, selection.end)
            table = tables.of_days(days, query.format)
        else:
            table = tables.of_visits(visits, query.format, daemon.recent.snapshots.files.path_now)
        if query.format == "json":
            content = b"[%s]" % b",".join(map(msgspec.json.encode, table.records()))
            return Download("visits.json", "application/json", content)
        csv.writer(text := io.StringIO()).writerows(chain([table.header], table.rows))
        # With no mark, Excel would not take it for UTF-8.
        return Download("visits.csv", "text/csv", text.getvalue().encode("utf-8-sig"))


def _add_visit(routes: Routes, daemon: Daemon) -> None:
    @routes.add("GET", "/visits/<int:seq>")
    def get_visit(seq: Seq) -> VisitView:
        """The visit that an `identity` or `left` event belongs to."""
        return daemon.visits.view_of(_visit(daemon, seq))

    @routes.add("GET", "/visits/<int:seq>/face")
    def get_face(seq: Seq) -> Jpeg:
        """The visit's best view of the face. With no pictures kept, a recent one is grey."""
        if not (face := daemon.recent.jpeg_of(_visit(daemon, seq))):
            raise Refusal(404, "that face is not kept")
        return Jpeg(face)

    @routes.add("GET", "/visits/<int:seq>/scene")
    def get_scene(seq: Seq) -> Jpeg:
        """The whole picture that the visit's best view is from."""
        picture = id_of(_visit(daemon, seq).snapshot)
        if not (scene := picture and daemon.recent.snapshots.files.scene(picture)):
            raise Refusal(404, "that picture is not kept")
        return Jpeg(scene)

    @routes.add("PUT", "/visits/<int:seq>/correction")
    def correct(seq: Seq, body: Correction) -> Corrected:
        """Say who was really in a visit. A null name is nobody enrolled.

        The history always changes. `face` says whether the photo was stored too, or why not.
        """
        request = requests.Correct(seq, body.name, body.force, body.all_visits, body.denies)
        return daemon.household.correct(request)

    @routes.add("DELETE", "/visits/<int:seq>/correction")
    def undo_correction(seq: Seq, query: UndoScope) -> Undone:
        """Undo the answer that was given for this visit, also in the visits that followed it."""
        return daemon.household.undo_correction(requests.UndoCorrection(seq, query.all_visits))


def _add_questions(routes: Routes, daemon: Daemon) -> None:
    @routes.add("GET", "/questions")
    def list_questions(query: QuestionCount) -> list[Question]:
        """Visits that were nearly named, the most useful first. Ask again after each answer."""
        return daemon.visits.questions(query.limit)

    @routes.add("POST", "/questions/<int:seq>")
    def answer_question(seq: Seq, body: Answer) -> Answered:
        """Answer a visit's question. A yes or a no is a correction, and is undone as one."""
        visit = _visit(daemon, seq)
        if body.answer == "skip":
            daemon.recent.skip_question(visit)
            return Answered(None)
        model = daemon.reloader.stored
        if not (model and body.name in model.model.names):  # or a yes would enrol someone new
            raise Refusal(409, "that person is no longer enrolled under that name")
        name, denies = (body.name, None) if body.answer == "yes" else (None, body.name)
        return Answered(daemon.household.correct(requests.Correct(seq, name, denies=denies)))


def _add_keeping(routes: Routes, daemon: Daemon) -> None:
    snapshots = daemon.recent.snapshots

    @routes.add("GET", "/pictures")
    def get_keeping() -> Keeping:
        """For how long visits' pictures are kept, and what that stores."""
        return Keeping(
            hours=snapshots.hours,
            editable=not snapshots.is_fixed,
            pictures=len(snapshots.shelf),
            megabytes=round(snapshots.shelf.used_bytes / 10**6, 1),
            max_megabytes=snapshots.most_bytes // 10**6,
            stores=WHAT_IS_STORED,
        )

    @routes.add("PUT", "/pictures")
    def set_keeping(body: NewKeeping) -> Keeping:
        """Keep pictures for that many hours, from now on. Older ones are erased, and all with 0."""
        if snapshots.is_fixed:
            raise Refusal(409, "`events.snapshot_hours` is set in the TOML file; change it there")
        daemon.recent.keep_pictures_for(body.hours)
        return get_keeping()


def add_routes(routes: Routes, daemon: Daemon) -> None:
    for add in (_add_lists, _add_visit, _add_questions, _add_keeping):
        add(routes, daemon)

"""Changes to the people, mixed with sightings, restarts and faults, against a plain account."""

import re
import shutil
import tempfile
from contextlib import nullcontext, suppress
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cache
from itertools import product
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from fisherd.config.settings import ModelOptions
from fisherd.errors import FisherdError
from fisherd.household import requests
from fisherd.media import pictures
from fisherd.pipeline.observer import Observer
from fisherd.visits import history
from tests.harness import faces
from tests.harness.household import Killed, Site, failing, offered, traces_of

FACES = (5, 6, 10, 35)
NAMES = ("Annabel Lee", "Bartholomew", "Zoë Quill", "Rosalind")
NOBODY = ""


@cache
def photos_of(face):
    """Three to enrol, and one to be seen."""
    observer, photos = Observer(ModelOptions("builtin"), ()), []
    for photo in (faces.photo(face, number) for number in range(1, 11)):
        photos += [photo] * (not observer.views(pictures.read(photo))[0].unfit)
    return photos[:3], photos[3]


@dataclass
class Visit:
    face: int
    named: str | None
    corrected: str | None = None

    @property
    def name(self):
        return self.named if self.corrected is None else self.corrected or None


@dataclass
class Account:
    """Who is who."""

    faces: dict[str, set[int]] = field(default_factory=dict)
    visits: dict[int, Visit] = field(default_factory=dict)
    in_flight: list[Visit] = field(default_factory=list)

    def owner_of(self, face):
        return next((name for name, own in self.faces.items() if face in own), None)

    def enrol(self, name, face):
        if not (self.owner_of(face) or name in self.faces):
            self.faces[name] = {face}

    def rename(self, old, new):
        if old in self.faces:
            own = self.faces.pop(old)
            if new:
                self.faces[new] = self.faces.get(new, set()) | own
        for visit in (*self.visits.values(), *self.in_flight):
            visit.named = new if visit.named == old else visit.named
            visit.corrected = new or NOBODY if visit.corrected == old else visit.corrected

    def correct(self, seq, name):
        self.visits[seq].corrected = name

    def expected(self):
        photos = {name: sorted(3 * list(own)) for name, own in self.faces.items()}
        return photos, {seq: visit.name for seq, visit in self.visits.items()}


# Hypothesis favours the first choices, so those fall in the middle of a change.
WRITES = sorted(range(24), key=lambda at: abs(at - 6))
faults = st.sampled_from([*product(WRITES, ["kill", "once", "always"]), *[None] * 24])
picks = st.integers(0, 99)
cases = st.sampled_from([str, str.lower, str.upper])


def pick(things, number):
    return sorted(things)[number % len(things)]


class Changes(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.root = Path(tempfile.mkdtemp())
        self.site, self.account, self.work = Site(self.root), Account(), []

    def teardown(self):
        self.site.close()
        shutil.rmtree(self.root, ignore_errors=True)  # SQLite may be deleting its own log

    @initialize()
    def start_with_two_people(self):
        for name, face in zip(NAMES[:2], FACES, strict=False):
            (self.site.people / name).mkdir()
            for photo in photos_of(face)[0]:
                shutil.copy(photo, self.site.people / name)
            self.account.enrol(name, face)
        self.site.start()
        for face in FACES[:3]:
            self.start_reading(face)
            self.commit_reading()

    def observed(self):
        face_in = {photo.read_bytes(): face for face in FACES for photo in photos_of(face)[0]}
        photos = {}
        for path in (path for path in self.site.files() if "visit-" not in path):
            face = face_in[(self.site.people / path).read_bytes()]
            photos[path.split("/")[0]] = sorted([*photos.get(path.split("/")[0], []), face])
        return photos, self.site.history()

    def attempt(self, request, fault, change):
        """With a fault it happens whole or not at all, and repeating it finishes it."""
        after = deepcopy(self.account)
        change(after)
        if fault:
            with suppress(FisherdError, OSError, Killed), failing(*fault) as met:
                self.site.do(request)
            self.has_met_a_fault = bool(met)
            if fault[1] == "kill":
                self.restart()
                after.in_flight.clear()
            self.site.do(requests.FinishChanges())
            assert self.observed() in (self.account.expected(), after.expected())
        is_done = fault and self.observed() == after.expected()
        with suppress(FisherdError) if is_done else nullcontext():
            self.site.do(request)
        self.account = after

    @rule()
    def restart(self):
        self.site.start()
        self.account.in_flight, self.work = [], []

    @rule(name=st.sampled_from(NAMES), case=cases, face=st.sampled_from(FACES), fault=faults)
    def enrol(self, name, case, face, fault):
        visits = self.account.visits.values()
        if any(visit.face == face and visit.corrected == NOBODY for visit in visits):
            return  # the user has said that this face is not whom it looks like
        typed = case(name) if name in self.account.faces else name
        request = requests.Enrol(typed, offered(photos_of(face)[0]))
        self.attempt(request, fault, lambda account: account.enrol(name, face))

    @precondition(lambda self: self.account.faces)
    @rule(who=picks, case=cases, new=st.sampled_from(NAMES), fault=faults)
    def rename_or_merge(self, who, case, new, fault):
        old = pick(self.account.faces, who)
        self.start_reading(min(self.account.faces[old]))
        request = requests.Rename(case(old), new, merge=True)
        self.attempt(request, fault, lambda account: account.rename(old, new))

    @precondition(lambda self: self.account.faces)
    @rule(who=picks, case=cases, fault=faults)
    def forget(self, who, case, fault):
        name = pick(self.account.faces, who)
        self.start_reading(min(self.account.faces[name]))
        theirs = [
            v.snapshot for v in history.visits(self.site.settings.journal_path) if v.name == name
        ]
        self.attempt(requests.Forget(case(name)), fault, lambda account: account.rename(name, None))
        assert traces_of(name, self.root) == []
        assert list(self.site.state.glob("staged/*")) == []
        assert not any(path and Path(path).exists() for path in theirs)

    @rule(which=picks, answer=st.sampled_from(["truth", "nobody", "undo"]), fault=faults)
    def correct(self, which, answer, fault):
        seq = pick(self.account.visits, which)
        name = self.account.owner_of(self.account.visits[seq].face) if answer == "truth" else None
        undo = answer == "undo"
        request = requests.UndoCorrection(seq) if undo else requests.Correct(seq, name)
        corrected = None if undo else name or NOBODY
        self.attempt(request, fault, lambda account: account.correct(seq, corrected))

    @rule(face=st.sampled_from(FACES))
    def start_reading(self, face):
        owner = self.account.owner_of(face)
        self.work.append(self.site.read(photos_of(face)[1]))
        named = self.work[-1][1][0].event.name
        assert named in (owner, None)
        self.account.in_flight.append(Visit(face, named))

    @precondition(lambda self: self.work)
    @rule()
    def commit_reading(self):
        while self.work:
            event, visit = self.site.commit(self.work.pop()), self.account.in_flight.pop()
            assert (event.name, event.verdict == "known") == (visit.named, bool(visit.named))
            self.account.visits[event.seq] = visit

    @invariant()
    def folder_and_history_agree_with_the_account(self):
        assert self.observed() == self.account.expected()

    @invariant()
    def a_visit_has_a_photo_only_where_its_correction_puts_it(self):
        found = [(int(m[1]), p) for p in self.site.files() if (m := re.search(r"visit-(\d+)", p))]
        assert len(dict(found)) == len(found)
        for seq, path in found:
            corrected = self.account.visits[seq].corrected
            assert corrected is not None
            assert path.startswith(f"{corrected or '.nobody'}/")

    @invariant()
    def the_model_names_each_face_as_the_account_does(self):
        assert set(self.site.reloader.stored.model.names) == set(self.account.faces)
        has_doubts = any(path.startswith(".nobody") for path in self.site.files())
        for face in FACES:
            owner = self.account.owner_of(face)
            assert self.site.name_of(photos_of(face)[0][0]) in [owner, *[None] * has_doubts]


TestChanges = Changes.TestCase
TestChanges.settings = settings(max_examples=settings().max_examples // 2, stateful_step_count=20)


@pytest.mark.parametrize("how", ["always", "kill"])
@pytest.mark.parametrize(
    "step",
    [
        lambda machine, fault: machine.enrol(NAMES[2], str, FACES[2], fault),
        lambda machine, fault: machine.rename_or_merge(0, str, NAMES[1], fault),
        lambda machine, fault: machine.forget(0, str, fault),
        lambda machine, fault: machine.correct(0, "nobody", fault),
    ],
    ids=["enrol", "merge", "forget", "correct"],
)
def test_a_fault_at_every_write(step, how):
    for at in range(99):
        machine = Changes()
        try:
            machine.start_with_two_people()
            step(machine, (at, how))
            machine.folder_and_history_agree_with_the_account()
            machine.a_visit_has_a_photo_only_where_its_correction_puts_it()
            machine.the_model_names_each_face_as_the_account_does()
        finally:
            machine.teardown()
        if not machine.has_met_a_fault:
            break
    assert 5 < at < 98

import sqlite3
import tempfile
import time
from collections import Counter
from contextlib import closing
from datetime import date
from itertools import count, islice
from pathlib import Path
from unittest import mock

from hypothesis import given, settings
from hypothesis import strategies as st

from fisherd import protocol
from fisherd.config.settings import Settings
from fisherd.events.editor import JournalEditor
from fisherd.events.journal import span_mark
from fisherd.events.recorder import Recorder
from fisherd.people.name_changes import PersonName, Renaming
from fisherd.visits import catalogue as module
from fisherd.visits import history
from fisherd.visits.catalogue import Catalogue, Cursor
from fisherd.visits.selection import Selection
from tests.harness.clock import HOUR
from tests.harness.events import left, seen

NOW = time.time() // 1
names = st.sampled_from(["Ann", "Bea", None])
hours_ago = st.integers(0, 60) | st.sampled_from([500, 501, 2000])
steps = st.one_of(
    st.tuples(st.just("visit"), names, hours_ago, st.sampled_from([None, 0, 5, 20])),
    st.tuples(st.just("correct"), names, st.integers(0, 99), st.booleans()),
    st.tuples(st.just("leave"), names, st.integers(0, 99)),
    st.tuples(st.just("linger"), st.integers(0, 99), st.sampled_from([None, (HOUR, 9 * HOUR)])),
    st.tuples(st.just("rename"), st.permutations(["Ann", "Bea"])),
    st.tuples(st.just("prune")),
)
selections = st.builds(
    Selection,
    start=st.sampled_from([0, NOW - 30 * HOUR]),
    end=st.sampled_from([NOW + 99 * HOUR, NOW - 7 * HOUR]),
    name=st.sampled_from([[], ["ANN"]]),
    source=st.sampled_from([[], [], ["door"], ["yard"]]),
    verdict=st.sampled_from([[], [], ["stranger"]]),
    visitor=st.sampled_from([[], [], ["v0"]]),
    named_too=st.booleans(),
)


def take(step, recorder, path, tracks, catalogue):
    match step:
        case "visit", name, ago, length:
            at, track = NOW - ago * HOUR, None if length is None else next(tracks)
            event = seen(name, at, track)
            event.visitor = None if name else f"v{ago % 2}"
            recorder.record([event], {})
            if length:
                recorder.record([left(name, at - HOUR, at + length * HOUR, track)], {})
        case "correct", name, which, undone if visits := history.visits(path):
            fields = {"corrects": visits[which % len(visits)].seq, "name": name, "undone": undone}
            recorder.record([protocol.Corrected(source="door", track=None, **fields)], {})
        case "leave", name, which if visits := [v for v in history.visits(path) if v.track]:
            visit = visits[which % len(visits)]
            recorder.record([left(name, visit.first, visit.last + 1, visit.track)], {})
        case "linger", which, span if visits := history.visits(path):
            recorder.record([], span_mark(visits[which % len(visits)].seq, span))
        case "rename", (old, new):
            editor = JournalEditor(path, recorder, lambda work: work(), None)
            editor.rewrite(Renaming(PersonName(old), new))
            catalogue.name_changed(old)
        case ("prune",):
            with closing(sqlite3.connect(path)) as database, database:
                database.execute("DELETE FROM events WHERE seq = (SELECT min(seq) FROM events)")


def in_pages(catalogue, selection):
    found, after = [], None
    while page := list(islice(catalogue.newest_first(selection, after), 2)):
        found, after = found + page, Cursor.parse(Cursor.of(page[-1]).text)
    return found


@settings(max_examples=settings().max_examples // 2)
@given(st.lists(steps, min_size=4, max_size=12), selections)
def test_pages_days_and_counts_agree_with_the_whole_history_as_it_changes(steps, selection):
    with (
        tempfile.TemporaryDirectory() as state,
        closing(Recorder(Settings(state=Path(state)))) as recorder,
        mock.patch.multiple(module, EVENTS_AT_ONCE=3, FIRST_BATCH=1, LARGEST_BATCH=3),
    ):
        path, tracks = Path(state, "journal.db"), count(1)
        catalogue = Catalogue(path)
        for step in steps:
            take(step, recorder, path, tracks, catalogue)
            everything = sorted(history.visits(path), key=Cursor.of)
            wanted = list(filter(selection.holds, everything))
            assert (
                in_pages(catalogue, selection)[::-1] == catalogue.oldest_first(selection) == wanted
            )
            days = Counter(date.fromtimestamp(visit.first) for visit in wanted)
            assert list(catalogue.days(selection)) == sorted(days.items(), reverse=True)
            assert catalogue.visits_of("v0") == sum(v.unnamed_visitor == "v0" for v in everything)
            assert all(catalogue.find(visit.seq).visit == visit for visit in everything)
            seen_at = history.last_seen_at(path, ["Ann", "BEA"])
            assert catalogue.last_seen(["Ann", "BEA"]) == {n: at for n, (at, _) in seen_at.items()}
        assert Catalogue(path).oldest_first(selection) == wanted

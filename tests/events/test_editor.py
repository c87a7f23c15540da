import sqlite3
import time
from contextlib import closing

import pytest

from fisherd import protocol
from fisherd.config.settings import Settings
from fisherd.errors import FisherdError
from fisherd.events import editor, journal
from fisherd.events.editor import JournalEditor
from fisherd.events.gate import Gate
from fisherd.events.recorder import Recorder
from fisherd.people.name_changes import Forgetting, PersonName, Renaming
from fisherd.protocol import File
from tests.harness import eventually
from tests.harness.events import left, replayed, seen
from tests.harness.household import traces_of


@pytest.fixture
def settings(tmp_path):
    return Settings(state=tmp_path)


@pytest.fixture
def recorder(settings):
    with closing(Recorder(settings)) as recorder:
        yield recorder


@pytest.fixture
def edit(settings, recorder):
    return JournalEditor(settings.journal_path, recorder, lambda work: work(), print)


@pytest.mark.parametrize("name", ["Quentin", 'Zoë O"Neil', "山田 太郎"])
def test_a_forgotten_name_leaves_no_byte(settings, recorder, edit, name):
    for _ in range(300):
        recorder.record([seen(name, file=f"{name.upper()}_1.jpg"), seen("Ann", file="a.jpg")], {})
    assert edit.rewrite(Forgetting(PersonName(name))) == 300
    edit.erase_old_bytes()
    assert traces_of(name.split('"')[0], settings.state) == []
    assert [e.name for e in replayed(recorder)] == [None, "Ann"] * 300


def test_a_reader_delays_only_the_erasing_of_old_bytes(settings, recorder, edit, monkeypatch):
    monkeypatch.setattr(editor, "READER_WAIT_SECONDS", 0)
    recorder.record([seen("Quentin") for _ in range(20_000)], {})
    with closing(sqlite3.connect(settings.journal_path)) as reader:
        reader.execute("BEGIN").execute("SELECT count(*) FROM events")
        assert edit.rewrite(Forgetting(PersonName("Quentin"))) == 20_000
        with pytest.raises(FisherdError, match="another program is reading"):
            edit.erase_old_bytes()
    # With no commit, which would copy the long log on the publisher's thread.
    eventually(lambda: settings.journal_path.read_bytes().count(b"Quentin") < 1000)
    edit.erase_old_bytes()
    assert traces_of("Quentin", settings.state) == []


@pytest.mark.parametrize("crashes", [False, True])
def test_what_is_published_during_a_rewrite_is_replayed_and_kept(settings, recorder, crashes):
    recorder.record([seen("Ann")], {("in", b"old"): "done", ("in", b"kept"): "done"})
    recorder.divert_to(journal.Journal(journal.side_path(settings.journal_path)))
    with closing(journal.connect(settings.journal_path)) as rewriter:
        rewriter.execute("BEGIN IMMEDIATE")
        recorder.record([seen("Bea")], {("in", b"old"): None, ("in", b"new"): "done"})
        recorder.maintain()
        assert ([e.name for e in replayed(recorder)], recorder.fault) == (["Ann", "Bea"], None)
    if not crashes:
        recorder.end_diversion(checkpointed=True)
    recorder.close()
    with closing(Recorder(settings)) as again:
        assert (again.epoch, [e.name for e in replayed(again)]) == (recorder.epoch, ["Ann", "Bea"])
        assert again.marks("in") == {b"kept": "done", b"new": "done"}
    assert list(settings.state.glob("*side*")) == []


def test_a_damaged_side_journal_costs_only_the_epoch(settings, recorder):
    recorder.record([seen("Ann")], {})
    recorder.close()
    journal.side_path(settings.journal_path).write_bytes(b"damaged" * 1000)
    with closing(Recorder(settings)) as again:
        assert (again.epoch != recorder.epoch, again.seq, again.fault) == (True, 1, None)


def test_an_event_that_nobody_can_read_does_not_keep_the_name(settings, recorder, edit):
    recorder.record([seen("Quentin"), seen("Ann")], {})
    with closing(journal.connect(settings.journal_path)) as database, database:
        database.execute("UPDATE events SET body = substr(body, 9) WHERE seq = 1")
    edit.rewrite(Forgetting(PersonName("Quentin")))
    edit.erase_old_bytes()
    assert (traces_of("Quentin", settings.state), len(replayed(recorder))) == ([], 1)


def test_the_gate_brings_work_in_flight_up_to_date_and_spares_later_work():
    def work():
        file = File(source="door", file="Ann 8.jpg", faces=1, error=None)
        visit = [seen("Bea", file="Ann-and-Bea.jpg"), left("Ann", 0, time.time(), 1)]
        return [seen("Ann", file="Ann 8.jpg"), file, *visit]

    def essence(events):
        return [(protocol.topic(event), getattr(event, "file", None)) for event in events]

    gate, early, late = Gate(), work(), work()
    for change in (Forgetting(PersonName("ann")), Renaming(PersonName("Bea"), "Ann")):
        gate.add(change)
    gate.model_is_current()
    gate.update(early, 0)
    gate.update(late, gate.generation)
    assert essence(late) == essence(work())
    assert essence(early) == [
        ("identity/uncertain/door/", "_ 8.jpg"),
        ("file/door/", "_ 8.jpg"),
        ("identity/known/Ann/door/", "Ann-and-Bea.jpg"),
        ("left/door/", None),
    ]
    assert (early[-1].verdict, early[-1].name) == ("uncertain", None)

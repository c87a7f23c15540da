import json
import sqlite3
import time
from dataclasses import replace
from datetime import datetime

import msgspec
import pytest

from fisherd import protocol
from fisherd.cli.history import spreadsheet_safe
from fisherd.config.settings import EventSettings, Settings
from fisherd.errors import FisherdError
from fisherd.events.recorder import Recorder
from fisherd.protocol import Corrected, File, Identity, Left, ReplayRequest, timestamp
from fisherd.visits import history
from tests.harness import ROOT


def seen(name, at=None, track=None, file=None):
    return Identity(
        source="door", captured_at=timestamp(at or time.time()), stale=False, track=track,
        file=file, verdict="known" if name else "stranger", name=name, reason=None, score=0.7,
        threshold=0.4, box=(1, 2, 3, 4), model="m",
    )  # fmt: skip


def left(name, first, last, track):
    times = {"first_seen": timestamp(first), "last_seen": timestamp(last)}
    return Left(source="door", track=track, verdict="known", name=name, **times)


def replayed(recorder, since=0):
    return [protocol.decode(raw) for raw in recorder.replay(ReplayRequest(since)).events]


@pytest.fixture
def settings(tmp_path):
    return Settings(state=tmp_path)


def test_the_published_schema_is_current():
    assert json.loads((ROOT / "docs/events.schema.json").read_text()) == protocol.json_schema()


def test_an_old_picture_is_stale_when_sent(settings):
    events = Recorder(settings).record([seen("Ann"), seen("Ann", time.time() - 11)], {})
    assert [event.stale for event in events] == [False, True]


@pytest.mark.parametrize("limits", [{"keep_days": 1e-9}, {"max_megabytes": 1}])
def test_pruning_keeps_the_numbering_and_the_marks(settings, limits):
    recorder = Recorder(replace(settings, events=EventSettings(**limits)))
    recorder.record([seen("Ann") for _ in range(6000)], {("inbox", b"key"): "done"})
    time.sleep(0.01)
    for _ in range(20):
        recorder.tend()
    assert recorder.used_bytes <= 10**6
    assert all(event.seq > 1000 for event in replayed(recorder))
    recorder.close()
    again = Recorder(settings)
    assert (again.epoch, again.seq, again.marks("inbox")) == (
        recorder.epoch,
        6000,
        {b"key": "done"},
    )


@pytest.mark.parametrize("name", ["Quentin", 'Zoë O"Neil', "山田 太郎"])
def test_a_forgotten_name_leaves_no_byte(settings, name):
    recorder = Recorder(settings)
    for _ in range(30):
        recorder.record([seen(name, file=f"{name}_1.jpg"), seen("Ann", file="a.jpg")], {})
    assert recorder.rename(name, None) == 30
    (late,) = recorder.record([seen(name)], {})
    needle = name.split('"')[0].encode()
    assert not any(needle in path.read_bytes() for path in settings.state.iterdir())
    assert late.name is None
    assert [e.name for e in replayed(recorder)] == [None, "Ann"] * 30 + [None]


def test_a_newer_journal_is_left_alone(settings):
    Recorder(settings).close()
    sqlite3.connect(settings.journal_path).execute("PRAGMA user_version = 99").connection.close()
    with pytest.raises(FisherdError, match="format 99"):
        Recorder(settings)


def test_history_follows_overturns_corrections_and_midnight(settings):
    evening, recorder = datetime(2027, 1, 5, 23).timestamp(), Recorder(settings)
    events = [
        seen(None, evening, track=1),
        seen("Ann", evening + 9, track=1),
        seen("Ann", evening - 3600),
    ]
    events += [left("Ann", evening, evening + 7200, 1), seen("Ann", evening - 60)]
    recorder.record([*events, Corrected(source="door", corrects=5, track=None, name="Bea")], {})
    recorder.close()
    Recorder(settings).record([seen("Cy", evening + 9000, track=1)], {})  # a restart reuses numbers
    visits = history.visits(settings.journal_path)
    assert [visit.name for visit in visits] == ["Ann", "Bea", "Ann", "Cy"]
    days = [
        (d.date.day, round(d.first - evening), round(d.last - evening))
        for d in history.days(visits)
        if d.name == "Ann"
    ]
    assert days == [(5, -3600, 3600), (6, 3600, 7200)]
    assert [
        v.name for v in history.visits(settings.journal_path, evening + 100, evening + 200)
    ] == ["Ann"]


def test_a_formula_stays_text_in_a_spreadsheet():
    cells = ["=1+1", " @x", "-a", "\tb", "Ann", None]
    assert list(map(spreadsheet_safe, cells)) == ["'=1+1", "' @x", "'-a", "'\tb", "Ann", None]


def test_forgetting_spares_other_peoples_paths_and_later_files(settings):
    def of(name, file):
        return msgspec.structs.replace(seen(name), file=file)

    recorder = Recorder(settings)
    recorder.record(
        [of("Ann", "ann_7.jpg"), of(None, "Ann/Annual.jpg"), of("Ann Lee", "Ann Lee 1.jpg")], {}
    )
    recorder.rename("Ann", None, {"Ann", "Ann Lee"})
    in_flight = [of("Ann", "Ann 8.jpg"), File(source="door", file="Ann 8.jpg", faces=1, error=None)]
    recorder.record([*in_flight, of("Bea", "Ann-later.jpg")], {})
    events = [json.loads(bytes(body)) for body in recorder.replay(ReplayRequest(0)).events]
    assert [(event.get("name"), event["file"]) for event in events] == [
        (None, "__7.jpg"),
        (None, "_/Annual.jpg"),
        ("Ann Lee", "Ann Lee 1.jpg"),
        (None, "_ 8.jpg"),
        (None, "_ 8.jpg"),
        ("Bea", "Ann-later.jpg"),
    ]

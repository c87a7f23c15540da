import time
from contextlib import closing

import pytest

from fisherd.config.settings import Settings
from fisherd.events.recorder import PRUNE_SECONDS, Recorder
from fisherd.protocol import seconds_of
from fisherd.visits import history
from fisherd.visits.catalogue import Catalogue
from tests.harness import eventually, faces
from tests.harness.clock import DAY, HOUR, YEAR, FakeClock
from tests.harness.daemon import json_lines
from tests.harness.events import left, replayed, seen, write_first_format
from tests.harness.faces import photo
from tests.harness.servers import Mjpeg


@pytest.fixture
def clock(tmp_path):
    return FakeClock(tmp_path)


def visits_of(daemon, *flags):
    return json_lines("history", "--config", daemon.config, *flags)


def length_of(visit):
    return seconds_of(visit["last"]) - seconds_of(visit["first"])


def doorway(is_there):
    return lambda i: faces.scene([(faces.face("Ann", 7), 99 + i % 9, 99)] * is_there, seed=i)


def test_a_clock_that_is_a_year_fast_expires_nothing(make_daemon, model_path, clock):
    daemon = make_daemon("[events]\nsnapshot_hours = 0.01", "--model", model_path)
    (ann,) = daemon.start(env=clock.environment).show(photo("Ann", 7))
    clock.set_ahead(YEAR)
    (bea,) = daemon.show(photo("Bea", 7))
    assert seconds_of(bea["time"]) - seconds_of(ann["time"]) > YEAR
    time.sleep(PRUNE_SECONDS + 1.5)
    assert len(list(daemon.state.glob("snapshots/*"))) == 2
    daemon.kill()
    daemon.start(env=clock.environment).show(photo("Cy", 7))
    assert [visit["name"] for visit in visits_of(daemon)] == ["Ann", "Bea", "Cy"]


def test_what_a_fast_clock_dated_expires_on_time(make_daemon, model_path, clock):
    toml = "[events]\nkeep_days = 0.00004\nsnapshot_hours = 0.001"
    daemon = make_daemon(toml, "--model", model_path).start(env=clock.environment)
    clock.set_ahead(YEAR)
    daemon.show(photo("Ann", 7))
    clock.set_ahead(0)
    daemon.show(photo("Bea", 7))
    eventually(lambda: not daemon.journalled("identity"))
    eventually(lambda: not list(daemon.state.glob("snapshots/*")))


def test_a_visit_keeps_its_length_across_a_jump_or_a_crash(make_daemon, model_path, clock):
    with Mjpeg(doorway(False), fps=8) as camera:
        daemon = make_daemon(f'[sources.door]\ninput = "{camera.url}"', "--model", model_path)
        daemon.start(env=clock.environment)
        lengths = []
        for ahead in (-HOUR, YEAR):
            clock.set_ahead(0)
            camera.picture, came = doorway(True), time.monotonic()
            daemon.wait("identity", name="Ann")
            clock.set_ahead(ahead)
            time.sleep(3)
            camera.picture = doorway(False)
            lengths.append(time.monotonic() - came)
            daemon.wait("left")
        clock.set_ahead(0)
        camera.picture, came = doorway(True), time.monotonic()
        daemon.wait("identity", name="Ann")
        time.sleep(6)
        daemon.kill()
        open_for = time.monotonic() - came
    for flags in ([], ["--from", "yesterday"]):
        *ended, crashed = map(length_of, visits_of(daemon, *flags))
        assert ended == pytest.approx(lengths, abs=1)
        assert open_for - 3 < crashed < open_for


def test_an_older_journal_with_impossible_times_is_pruned_in_order(tmp_path):
    now, settings = time.time(), Settings(state=tmp_path)
    events = [seen("Fast", now + YEAR) for _ in range(600)]
    events += [seen("Old", now - 40 * DAY), seen("Ann", now - DAY), seen("Unset", 9), seen("Bea")]
    write_first_format(settings.journal_path, events)
    with closing(Recorder(settings)) as recorder:
        for _ in range(3):
            recorder.maintain()
        assert [event.name for event in replayed(recorder)] == ["Ann", "Unset", "Bea"]


def test_an_older_journal_gives_true_lengths_and_no_sighting_in_the_future(tmp_path):
    now, path = time.time(), tmp_path / "journal.db"
    events = [seen("Ann", now, track=1), left("Ann", now - HOUR, now - HOUR + 7, 1)]
    write_first_format(path, [*events, seen("Ann", now + YEAR)])
    assert [round(visit.last - visit.first) for visit in history.visits(path)] == [7, 0]
    at, _ = history.last_seen_at(path, ["Ann"])["Ann"]
    assert at == pytest.approx(now - HOUR + 7, abs=1)
    assert Catalogue(path).last_seen(["Ann"]) == {"Ann": at}

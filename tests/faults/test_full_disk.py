"""The state's disk, or that of `move_to`, is a small file system that fills up."""

import shutil
import sys
import time
from contextlib import closing

import pytest

from fisherd.client import Client, Gap
from fisherd.config.settings import Settings
from fisherd.events.recorder import Recorder
from tests.harness import eventually
from tests.harness.events import seen
from tests.harness.faces import photo
from tests.harness.mounts import fill, free, small_disk


@pytest.fixture
def disk(tmp_path):
    with small_disk(tmp_path / "disk") as disk:
        yield disk


@pytest.fixture
def start_on_disk(disk, make_daemon, model_path):
    def start(toml, **options):
        flags = ("--state", disk / "state", "--model", model_path)
        daemon = make_daemon(toml, *flags, people={}, **options)
        daemon.state = disk / "state"
        return daemon.start()

    return start


def show_on_a_full_disk(daemon, disk, who):
    fill(disk)
    (event,) = daemon.show(photo(who, 7))
    fill(disk)  # the journal gave back its log as it closed
    assert daemon.metric("journal_up") == 0
    return event


def names(daemon):
    return [event["name"] for event in daemon.journalled("identity")]


def test_a_file_outlives_its_lost_events_and_the_loss_shows(disk, start_on_disk):
    daemon = start_on_disk('finished = "delete"')
    (before,) = daemon.show(photo("Ann", 7))
    eventually(lambda: not any(daemon.inbox.iterdir()))
    during = show_on_a_full_disk(daemon, disk, "Bea")
    time.sleep(1.5)
    daemon.kill()
    assert (daemon.inbox / during["file"]).exists()
    free(disk)
    after = daemon.start().wait("identity", name="Bea")
    assert len({before["epoch"], during["epoch"], after["epoch"]}) == 3
    with Client(daemon.endpoint, since={daemon.endpoint: (before["epoch"], before["seq"])}) as away:
        assert isinstance(away.receive(10), Gap)
    eventually(lambda: not any(daemon.inbox.iterdir()))
    assert names(daemon) == ["Ann", "Bea"]


def test_files_go_once_the_disk_has_room_even_those_whose_events_overflowed(disk, start_on_disk):
    small = "from fisherd.events import recorder as r; r.HELD_EVENTS = 2; import fisherd.__main__"
    command = (sys.executable, "-c", small)
    daemon = start_on_disk('finished = "move"\nmove_to = "done"', command=command)
    show_on_a_full_disk(daemon, disk, "Ann")
    daemon.show(photo("Bea", 7))
    time.sleep(0.5)
    assert len(list(daemon.inbox.iterdir())) == 2
    free(disk)
    eventually(lambda: not any(daemon.inbox.iterdir()))
    journalled = [(event["name"], event["stale"]) for event in daemon.journalled("identity")]
    assert journalled == [("Bea", False), ("Ann", True)]
    assert len(list((daemon.root / "done").iterdir())) == 2


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_a_start_on_a_full_disk_repeats_nothing_and_a_stop_saves_all(disk, start_on_disk, end):
    daemon = start_on_disk("")
    daemon.show(photo("Ann", 7))
    getattr(daemon, end)()
    fill(disk)
    assert daemon.start().name_of(photo("Bea", 7)) == "Bea"
    assert daemon.metric("journal_up") == 0
    assert [event["name"] for event in daemon.of("identity")] == ["Ann", "Bea"]
    free(disk)
    daemon.stop()
    assert names(daemon) == ["Ann", "Bea"]


@pytest.mark.parametrize("recovers", [True, False])
def test_the_epoch_changes_at_a_start_only_after_a_loss(disk, recovers):
    settings = Settings(state=disk)
    with closing(Recorder(settings)) as recorder:
        epochs = [recorder.epoch]
        fill(disk)
        recorder.record([seen("Ann")], {})
        epochs.append(recorder.epoch)
        free(disk)
        if recovers:
            recorder.check_journal()
    for _ in range(2):
        with closing(Recorder(settings)) as recorder:
            epochs.append(recorder.epoch)
    assert [epochs.index(epoch) for epoch in epochs] == ([0, 1, 1, 1] if recovers else [0, 1, 2, 2])


def test_a_full_move_to_keeps_the_file_and_no_part_of_it(disk, make_daemon, model_path):
    (disk / "done").mkdir()
    toml = f'finished = "move"\nmove_to = "{disk}/done"'
    daemon = make_daemon(toml, "--model", model_path, people={}).start()
    (disk / "filler").write_bytes(bytes(shutil.disk_usage(disk).free))
    (event,) = daemon.show(photo("Ann", 7))
    eventually(lambda: "No space left" in daemon.log.read_text())
    assert (daemon.inbox / event["file"]).exists()
    assert list((disk / "done").iterdir()) == []
    (fault,) = eventually(lambda: daemon.api("status")["faults"])
    assert "cannot be moved, and stay: No space left" in fault
    free(disk)
    eventually(lambda: not any(daemon.inbox.iterdir()) and not daemon.api("status")["faults"])
    assert [path.read_bytes() for path in (disk / "done").iterdir()] == [
        photo("Ann", 7).read_bytes()
    ]
    assert len(daemon.of("identity")) == 1

"""Links, permissions and lost notifications in a watched folder."""

import os
import shutil
import signal
import time
from contextlib import closing
from pathlib import Path

import pytest

from fisherd.config.settings import Settings
from fisherd.events.recorder import Recorder
from fisherd.sources.folder.ledger import key_of
from tests.harness import FISHERD, eventually, program
from tests.harness.faces import photo


def unprivileged():
    """The command, such that permissions apply to it even under root."""
    drop = ("--bounding-set", "-dac_override,-dac_read_search")
    return (program("setpriv"), *drop, FISHERD) if os.geteuid() == 0 else (FISHERD,)


@pytest.fixture
def make(make_daemon, model_path):
    flags = ("--model", model_path)
    return lambda toml="": make_daemon(toml, *flags, people={}, command=unprivileged())


@pytest.fixture
def crowded(make):
    """A daemon with 8,000 finished files, so that its scans are far apart."""
    daemon, marks = make(), {}
    source = key_of(str(daemon.inbox)).hex()
    for number in range(8000):
        (file := daemon.inbox / f"old-{number}.jpg").touch()
        marks[source, key_of(file.name)] = f"0 {file.stat().st_mtime_ns}"
    daemon.state.mkdir()
    with closing(Recorder(Settings(state=daemon.state))) as recorder:
        recorder.record([], marks)
    daemon.start().wait("heartbeat", where=lambda beat: beat["sources"]["inbox"] == "up")
    return daemon


@pytest.mark.parametrize("option", ["", 'finished = "move"\nmove_to = "inbox/done"'])
def test_a_link_to_the_newest_photo_repeats_nothing(make, option):
    daemon = make(option).start()
    link = daemon.inbox / "lastsnap.jpg"
    for who in ("Ann", "Bea"):
        (event,) = daemon.show(photo(who, 7))
        link.unlink(missing_ok=True)
        link.symlink_to(daemon.inbox / ("done" if option else "") / event["file"])
        time.sleep(0.6)
    daemon.stop()
    daemon.start().show(photo("Cy", 7))
    assert [event["name"] for event in daemon.journalled("identity")] == ["Ann", "Bea", "Cy"]


def test_among_many_files_none_waits_for_the_next_scan(crowded):
    def assert_prompt(file):
        began = time.monotonic()
        assert not crowded.wait("identity", 4, file=file)["stale"]
        print(f"{file}: {time.monotonic() - began:.1f} s")

    locked = crowded.inbox / "locked.pgm"
    with open(os.open(locked, os.O_WRONLY | os.O_CREAT, 0), "wb") as file:
        file.write(photo("Ann", 7).read_bytes())
    time.sleep(1)
    assert crowded.of("file") == []
    locked.chmod(0o644)
    assert_prompt("locked.pgm")

    crowded.process.send_signal(signal.SIGSTOP)
    queue_size = int(Path("/proc/sys/fs/inotify/max_queued_events").read_text())
    for number in range(queue_size + 1000):  # two files by turns, since repeats are merged
        (crowded.inbox / f".noise{number % 2}").open("ab").close()
    shutil.copyfile(photo("Bea", 7), crowded.inbox / "unnoticed.pgm")
    crowded.process.send_signal(signal.SIGCONT)
    assert_prompt("unnoticed.pgm")
    eventually(lambda: len(crowded.of("file")) == 2)


def test_an_unreadable_subfolder_is_named_and_is_watched_once_it_can_be(crowded):
    closed = crowded.inbox / "garden"
    closed.mkdir(0)
    cause = crowded.wait("source", 4, state="down")["cause"]
    assert cause == "garden cannot be read: Permission denied"
    assert "garden" not in crowded.log.read_text()  # it might be someone's name
    assert crowded.name_of(photo("Ann", 7)) == "Ann"
    closed.chmod(0o755)
    crowded.wait("source", 4, state="up")
    time.sleep(2)  # until the scans that follow are over
    shutil.copyfile(photo("Bea", 7), closed / "b.pgm")
    crowded.wait("identity", 4, file="garden/b.pgm")
    eventually(lambda: len(crowded.of("file")) == 2)


def test_forgetting_someone_erases_their_name_from_a_cause(make_daemon):
    daemon = make_daemon(command=unprivileged())
    (daemon.inbox / "Ann").mkdir(0)
    assert "Ann" in daemon.start().wait("source", state="down")["cause"]
    daemon.cli("forget", "Ann", "--yes")
    assert daemon.journalled("source")[-1]["cause"] == "_ cannot be read: Permission denied"

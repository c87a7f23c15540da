import random
import shutil
import time
from contextlib import closing

import pytest

from fisherd import protocol
from fisherd.client import Client, Gap
from fisherd.config.settings import Settings
from fisherd.events import journal, repair
from fisherd.events.editor import JournalEditor
from fisherd.events.journal_reader import read_journal
from fisherd.events.pages import PAGE
from fisherd.events.recorder import Recorder
from fisherd.visits import history
from tests.harness import eventually
from tests.harness.daemon import fisherd
from tests.harness.events import replayed, seen, write_first_format
from tests.harness.faces import photo
from tests.harness.household import traces_of

MARKS = {("inbox", b"%012d" % n): f"{n} 1" for n in range(150)}


def visitors(count=200):
    began = time.time() - 1000
    return [seen(f"P{n:03}", began + n, file="x" * 9000 * (n == 5)) for n in range(count)]


def fill(state):
    state.mkdir(exist_ok=True)
    with closing(Recorder(Settings(state=state))) as recorder:
        return recorder.record(visitors(), MARKS)


def overwrite(path, at, junk=b"XXXXXXXX"):
    with path.open("r+b") as file:
        file.seek(path.read_bytes().index(at) if isinstance(at, bytes) else at)
        file.write(junk)


def test_eight_bytes_anywhere_cost_two_events_at_most_and_those_are_counted(tmp_path):
    events = fill(tmp_path / "sound")
    sound, chance = (tmp_path / "sound/journal.db").read_bytes(), random.Random(1)
    places = [*range(0, 100, 8), *range(PAGE - 700, PAGE, 70), *range(PAGE, len(sound), PAGE)]
    places += [2 * PAGE - 60, *(chance.randrange(len(sound) - 8) for _ in range(40))]
    for at in places:
        (state := tmp_path / "state").mkdir()
        (path := state / "journal.db").write_bytes(sound)
        overwrite(path, at, chance.choice([b"\xff" * 8, bytes(8), b"X" * 8, chance.randbytes(8)]))
        repair.before_opening(path)
        with closing(Recorder(Settings(state=state))) as recorder:
            editor = JournalEditor(path, recorder, lambda work: work(), print)
            editor.check()
            if journal.repair_request(path).exists():
                editor.repair()
            recorder.record([seen("Later")], {})
            assert (recorder.fault, len(recorder.marks("inbox")) > 100) == (None, True), at
        *names, later = [visit.name for visit in history.visits(path)]
        with read_journal(path) as reader:
            lost = sum(loss.events for loss in reader.losses())
        assert set(names) <= {event.name for event in events}, at
        assert (later, len(names) + lost, lost <= 2) == ("Later", 200, True), at
        shutil.rmtree(state)


@pytest.mark.parametrize("at", [b"SQLite format", b'P100","reason'])
def test_history_reads_a_damaged_journal_of_the_first_format(tmp_path, at):
    write_first_format(path := tmp_path / "journal.db", visitors())
    overwrite(path, at)
    done, lost = fisherd("history", "--state", tmp_path, "--json"), at.startswith(b"P")
    assert len(done.stdout.splitlines()) == 200 - lost
    assert ("is damaged" in done.stderr, "lost 1 event after" in done.stderr) == (True, lost)


def test_damage_in_the_log_that_a_crash_left_does_not_undo_later_events(tmp_path):
    (running := tmp_path / "running").mkdir()
    with closing(Recorder(Settings(state=running))) as recorder:
        for event in visitors(50):
            recorder.record([event], {})
        crashed = shutil.copytree(running, tmp_path / "crashed")
    assert (
        repair.before_opening(shutil.copytree(crashed, tmp_path / "sound") / "journal.db") is None
    )
    overwrite(crashed / "journal.db-wal", b"P002")
    assert repair.before_opening(crashed / "journal.db") == (50, 0)


@pytest.mark.parametrize("at", [None, b"SQLite format", b'P100","reason'])
def test_a_side_journal_that_a_crash_left_is_salvaged_too(tmp_path, at):
    path, events = tmp_path / "journal.db", visitors()
    with closing(Recorder(Settings(state=tmp_path))) as recorder:
        recorder.record(events[:50], {})
        recorder.divert_to(journal.Journal(journal.side_path(path)))
        recorder.record(events[50:], MARKS | journal.span_mark(7, None))
    if at:
        overwrite(journal.side_path(path), at)
    lost = int(at == b'P100","reason')
    assert repair.before_opening(path) == (at and (150 - lost, lost))
    with closing(Recorder(Settings(state=tmp_path))) as again:
        assert (again.epoch, again.seq, len(again.marks("inbox"))) == (recorder.epoch, 200, 150)
    done = fisherd("history", "--state", tmp_path, "--json")
    assert (len(done.stdout.splitlines()), "lost 1 event" in done.stderr) == (200 - lost, lost)
    assert list(tmp_path.glob("*side*")) == []


def test_a_repair_that_a_crash_cut_short_is_finished(tmp_path):
    events, path = fill(tmp_path), tmp_path / "journal.db"
    overwrite(path, 0)
    repair.prepare(path)
    journal.set_aside(path)
    repair.before_opening(path)
    with closing(Recorder(Settings(state=tmp_path))) as recorder:
        assert list(map(protocol.encode, replayed(recorder))) == list(map(protocol.encode, events))


def test_the_daemon_notices_repairs_and_reports_and_forget_still_erases(make_daemon):
    daemon = make_daemon(people={"Quentin": 5, "Bea": 6, "Cy": 10})
    epoch, path = fill(daemon.state)[0].epoch, daemon.state / "journal.db"
    overwrite(path, b"P100", b"P999")  # still a well-formed event
    daemon.start().show(photo("Ann", 7))
    eventually(lambda: daemon.metric("journal_lost_events_total") == 1)
    assert daemon.show(photo("Bea", 7))[0]["epoch"] == epoch
    with Client(daemon.endpoint, since=0) as client:
        messages = [client.receive(10) for _ in range(200)]
    assert [message.after for message in messages if isinstance(message, Gap)] == [100]
    daemon.stop()

    overwrite(path, 0)
    daemon.start().show(photo("Cy", 7))
    assert len(daemon.of("file")) == 3
    assert [line.count("1 lost") for line in daemon.log.read_text().split("repaired")[1:]] == [1, 0]
    done = daemon.cli("history", "--csv")
    assert (len(done.stdout.splitlines()), "lost 1 event" in done.stderr) == (203, True)
    daemon.stop()

    overwrite(path, b"P150")
    daemon.cli("forget", "Quentin", "--yes")
    assert traces_of("Quentin", daemon.state) == []
    assert "lost 2 events" in daemon.cli("history").stderr

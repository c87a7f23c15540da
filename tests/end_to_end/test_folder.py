import os
import shutil
import time
from collections import Counter

import cv2
import pytest

from tests.harness import eventually, faces
from tests.harness.faces import photo

ANN, BEA = (
    cv2.imencode(".jpg", faces.scene([(faces.face(p, 7), 99, 99)]))[1].tobytes()
    for p in ("Ann", "Bea")
)


def journalled_files(daemon):
    events = daemon.journalled("file") + daemon.journalled("identity")
    return Counter((event["file"], event["type"]) for event in events)


def test_every_way_of_uploading_gives_one_event(daemon, tmp_path):
    inbox = daemon.inbox
    with (inbox / "slow.jpg").open("wb", buffering=0) as upload:
        upload.write(ANN[:3000])
        time.sleep(3.5)
        upload.write(ANN[3000:])
    for part in (ANN[:3000], ANN[3000:]):
        with (inbox / "reopened.JPG").open("ab") as upload:
            upload.write(part)
        time.sleep(0.4)
    for temporary, final in (
        (inbox / "a.jpg.part", "renamed"),
        (tmp_path / "outside", "moved in.png"),
    ):
        temporary.write_bytes(ANN)
        temporary.rename(inbox / final)
    (inbox / "2027/01/02").mkdir(parents=True)
    (inbox / "2027/01/02/dated.jpg").write_bytes(ANN)
    (inbox / os.fsdecode(b"caf\xe9 \n#.jpg")).write_bytes(ANN)
    for clutter in ("Thumbs.db", ".DS_Store", "._slow.jpg"):
        (inbox / clutter).write_bytes(ANN)
    os.mkfifo(inbox / "pipe.jpg")
    (inbox / "link.pgm").symlink_to(photo("Ann", 7))
    (inbox / "linked").symlink_to(faces.ORL / "s5")
    wanted = {
        "slow.jpg",
        "reopened.JPG",
        "renamed",
        "moved in.png",
        "2027/01/02/dated.jpg",
        "caf\\xe9 \n#.jpg",
    }
    eventually(lambda: len(daemon.of("file")) >= len(wanted))
    (inbox / "renamed").rename(inbox / "renamed again")
    time.sleep(3)
    assert Counter(e["file"] for e in daemon.of("file", error=None)) == Counter(wanted)
    assert (
        [e["name"] for e in daemon.of("identity")]
        == ["Ann"] * len(wanted)
        == ["Ann"] * len(daemon.of("file"))
    )


def test_a_snapshot_that_is_overwritten_is_read_each_time(daemon):
    for data, name in [(ANN, "Ann"), (BEA, "Bea"), (BEA, "Bea")] * 3:
        (daemon.inbox / "snapshot.jpg").write_bytes(data)
        assert daemon.wait("identity")["name"] == name
    assert len(daemon.of("identity")) == 9


def test_bad_files_are_reported_once_and_tried_again_when_changed(daemon, tmp_path):
    clip = faces.write_video(tmp_path / "clip.mkv", faces.visit("Ann", 4)).read_bytes()
    bad = {
        "cut.jpg": ANN[:3000],
        "empty.jpg": b"",
        "notes.txt": b"hello",
        "cut.mkv": clip[: len(clip) // 2],
    }
    for name, data in (bad | {"huge.pgm": b"P5 60000 60000 255\n"}).items():
        (daemon.inbox / name).write_bytes(data)
    assert "60000x60000" in daemon.wait("file")["error"]
    assert daemon.name_of(photo("Ann", 7)) == "Ann"
    eventually(lambda: len(daemon.of("file", faces=0)) == 5)
    errors = {e["file"]: e["error"] for e in daemon.of("file", faces=0)}
    for name, words in {
        "cut.jpg": "truncated",
        "empty.jpg": "empty",
        "notes.txt": "not a picture",
        "cut.mkv": "truncated",
    }.items():
        assert words in errors[name]
    daemon.skip()
    (daemon.inbox / "cut.jpg").write_bytes(ANN)
    daemon.wait("identity", file="cut.jpg", name="Ann")
    (daemon.inbox / "huge.pgm").chmod(0o600)
    daemon.wait("file", file="huge.pgm")
    (daemon.inbox / "cut.mkv").write_bytes(clip)
    daemon.wait("identity", file="cut.mkv", name="Ann", where=lambda event: event["track"])
    assert daemon.metric("source_file_errors_total") == 6


def test_a_folder_that_goes_and_comes_back(daemon):
    daemon.show(photo("Ann", 7))
    away = daemon.inbox.rename(daemon.root / "away")
    daemon.wait("source", state="down")
    daemon.inbox.mkdir()  # as a bare mount point
    daemon.wait("source", state="up")
    away.replace(daemon.inbox)
    assert daemon.name_of(photo("Bea", 7)) == "Bea"
    shutil.rmtree(daemon.inbox)
    daemon.inbox.mkdir()
    assert daemon.name_of(photo("Cy", 7)) == "Cy"
    assert len(daemon.of("file")) == 3


def test_a_change_that_sends_no_notification_is_found(daemon, tmp_path):
    (tmp_path / "other name").write_bytes(ANN)
    os.link(tmp_path / "other name", daemon.inbox / "share.jpg")
    daemon.wait("identity", name="Ann")
    (tmp_path / "other name").write_bytes(BEA)  # inotify tells only that folder's watchers
    daemon.wait("identity", name="Bea")


def test_files_from_while_it_was_down_come_oldest_first_and_stale(daemon):
    first = daemon.show(photo("Ann", 7))[0]
    daemon.stop()
    for age in range(1, 21):
        (daemon.inbox / f"{age}.jpg").write_bytes(ANN)
        os.utime(daemon.inbox / f"{age}.jpg", (time.time() - age / 10,) * 2)
    daemon.start()
    eventually(lambda: len(journalled_files(daemon)) == 42)
    replayed = daemon.journalled("identity")
    assert [(e["file"], e["stale"]) for e in replayed[1:]] == [
        (f"{age}.jpg", True) for age in range(20, 0, -1)
    ]
    assert {e["epoch"] for e in replayed} == {first["epoch"]}


def test_each_file_is_journalled_exactly_once_across_kills(daemon):
    for round_ in range(3):
        for number in range(200):
            (daemon.inbox / f"{round_}-{number}.jpg").write_bytes(ANN)
        daemon.kill()
        daemon.start()
    eventually(lambda: len(journalled_files(daemon)) == 1200, 120)
    time.sleep(1)
    assert set(journalled_files(daemon).values()) == {1}


def test_a_burst_votes_as_one_visit_for_each_person(make_daemon):
    daemon = make_daemon("burst = 1.5").start()
    for number in (7, 8, 9):
        both = [
            (faces.face("Ann", number), 40 * number - 250, 50),
            (faces.face(35, number), 400, 30 * number),
        ]
        cv2.imwrite(str(daemon.inbox / f"{number}.jpg"), faces.scene(both))
    eventually(lambda: len(daemon.of("file")) == 3)
    assert sorted(e["verdict"] for e in daemon.of("identity")) == ["known", "stranger"]
    assert sum(e["faces"] for e in daemon.of("file")) == 2


@pytest.mark.parametrize(
    "option", ['finished = "delete"', 'finished = "move"\nmove_to = "inbox/done"']
)
def test_finished_files_may_be_cleared_but_failed_ones_stay(make_daemon, option):
    daemon = make_daemon(option).start()
    (daemon.inbox / "huge.pgm").write_bytes(b"P5 60000 60000 255\n")
    for data in (ANN, BEA):
        (daemon.inbox / "a.jpg").write_bytes(data)
        eventually(lambda: not (daemon.inbox / "a.jpg").exists())
    time.sleep(2.5)
    kept = {path.read_bytes() for path in daemon.inbox.glob("done/*")}
    assert kept == ({ANN, BEA} if "move" in option else set())
    assert (daemon.inbox / "huge.pgm").exists()
    assert [e["name"] for e in daemon.of("identity")] == ["Ann", "Bea"]

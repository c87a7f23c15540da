import os
import shutil
import signal
from pathlib import Path

import cv2
import pytest

from tests.harness import ROOT, eventually, faces, need
from tests.harness.daemon import json_lines

COUNT = 1500
SHOWN = ["Ann", "Bea", 35]


def helpers_of(daemon):
    return [pid for pid, command in daemon.children().items() if b"service.helper" in command]


@pytest.fixture
def behind(make_daemon, tmp_path):
    """A daemon at work on a backlog, with helper processes."""
    need(len(os.sched_getaffinity(0)) > 1, "two cores")
    daemon = make_daemon()
    for number, who in enumerate(SHOWN):
        cv2.imwrite(str(tmp_path / f"{number}.jpg"), faces.scene([(faces.face(who, 7), 99, 99)]))
    for number in range(COUNT):
        (daemon.inbox / f"{number}.jpg").write_bytes((tmp_path / f"{number % 3}.jpg").read_bytes())
    faces.write_video(daemon.inbox / "clip.mkv", faces.visit("Cy", 3))
    cv2.imwrite(
        str(daemon.inbox / "large.jpg"),
        cv2.resize(faces.scene([(faces.face("Dov", 7), 99, 99)]), (3200, 2400)),
    )
    (daemon.inbox / "huge.pgm").write_bytes(b"P5 60000 60000 255\n")
    for number in range(COUNT, COUNT + 30):
        (daemon.inbox / f"{number}.jpg").write_bytes((tmp_path / f"{number % 3}.jpg").read_bytes())
    daemon.start()
    eventually(lambda: helpers_of(daemon))
    return daemon


def finished(daemon):
    eventually(lambda: len(daemon.journalled("file")) >= COUNT + 33, 120)
    files = [event["file"] for event in daemon.journalled("file")]
    assert len(set(files)) == len(files) == COUNT + 33
    return daemon.journalled("identity")


def test_helpers_give_what_identify_gives_and_then_leave(behind):
    def essence(events):
        return {
            Path(e["file"]).name: (e["verdict"], e["name"], e["score"], e["box"], bool(e["track"]))
            for e in events
            if e["type"] == "identity"
        }

    served = finished(behind)
    assert essence(served) == essence(
        json_lines("identify", "--config", behind.config, behind.inbox)
    )
    assert {e["name"] for e in served} == {"Ann", "Bea", "Cy", "Dov", None}
    assert "65 megapixels" in "".join(e["error"] or "" for e in behind.journalled("file"))
    assert behind.metric("stage_seconds_count", stage="match") >= COUNT
    assert behind.get(f"/api/face/{served[-1]['seq']}", **behind.login())[1][:2] == b"\xff\xd8"
    eventually(lambda: not behind.children())
    assert "A helper" not in behind.log.read_text()


def test_a_helper_that_dies_loses_nothing(behind):
    for pid in helpers_of(behind):
        os.kill(pid, signal.SIGKILL)
    assert len(finished(behind)) == COUNT + 32
    assert "A helper process failed" in behind.log.read_text()


def test_helpers_go_with_a_daemon_that_is_killed(behind):
    def runs(pid):
        command = Path(f"/proc/{pid}/cmdline")
        return command.exists() and command.read_bytes()

    helpers = helpers_of(behind)
    behind.kill()
    behind.start()
    eventually(lambda: not any(map(runs, helpers)), 10)
    assert len(finished(behind)) == COUNT + 32


def test_helpers_follow_a_new_model(behind, tmp_path):
    def first_of(who):
        return (tmp_path / f"{SHOWN.index(who)}.jpg").read_bytes()

    helpers = helpers_of(behind)
    behind.wait("identity", where=lambda event: event["seq"] > COUNT)
    behind.cli("forget", "Ann", "--yes")
    for number in range(300):
        (tmp_path / "more").mkdir(exist_ok=True)
        (tmp_path / f"more/{number}.jpg").write_bytes(first_of("Ann"))
    assert set(helpers) <= set(helpers_of(behind))
    (tmp_path / "more").rename(behind.inbox / "more")
    eventually(lambda: len(behind.journalled("file")) == COUNT + 333, 120)
    later = [e for e in behind.journalled("identity") if e["file"].startswith("more/")]
    assert {event["verdict"] for event in later} == {"stranger"}
    assert b"Ann" not in behind.get("/api/status", **behind.login())[1]


def test_helpers_with_other_weights_are_not_trusted(make_daemon, model_path, tmp_path):
    need(len(os.sched_getaffinity(0)) > 1, "two cores")
    package = shutil.copytree(ROOT / "daemon/fisherd", tmp_path / "installed/fisherd")
    daemon = make_daemon("", "--model", model_path)
    daemon.start(env=os.environ | {"PYTHONPATH": str(package.parent)})
    (package / "vision/weights/generic.npz").write_bytes(b"as after an upgrade")
    (tmp_path / "more").mkdir()
    for number in range(3000):
        shutil.copyfile(faces.photo("Ann", 7), tmp_path / f"more/{number}.pgm")
    (tmp_path / "more").rename(daemon.inbox / "more")
    eventually(lambda: len(daemon.journalled("file")) == 3000, 120)
    assert "upgraded while it was running" in daemon.log.read_text()

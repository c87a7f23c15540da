import http.server
import os
import shutil
import threading
import time
import unicodedata
from functools import partial
from pathlib import Path

import cv2
import pytest
from PIL import Image

from fisherd.models import download
from tests.harness import eventually, faces, need
from tests.harness.daemon import fisherd, json_lines
from tests.harness.faces import face, photo, scene
from tests.harness.household import traces_of
from tests.harness.servers import Mjpeg


@pytest.mark.parametrize("running", [True, False])
def test_enrol_reports_every_photo(make_daemon, tmp_path, running):
    daemon, offered = make_daemon(), faces.enrol(tmp_path / "offered", {"x": 35}, range(1, 5)) / "x"
    shutil.copy(photo("Bea", 8), offered / "bea.pgm")
    cv2.imwrite(str(offered / "room.jpg"), scene())
    cv2.imwrite(str(offered / "group.png"), scene([(face(35, 5), 50, 50), (face(40, 1), 400, 50)]))
    if running:
        daemon.start()
    (report,) = json_lines("enroll", "Zoë 山田", offered, "--config", daemon.config)
    skipped = {
        Path(line["photo"]).name: line["skipped"] for line in report["photos"] if line["skipped"]
    }
    assert (report["used"], skipped) == (
        5,
        {"bea.pgm": "looks like Bea", "room.jpg": "no face found"},
    )
    assert [Image.open(p).width < 250 for p in (daemon.people / "Zoë 山田").iterdir()] == [True] * 5
    assert (
        "duplicate"
        in daemon.cli("enroll", unicodedata.normalize("NFD", "Zoë 山田"), photo(35, 1)).stdout
    )
    daemon.cli("enroll", "../up", photo(35, 1), status=2)
    assert (daemon if running else daemon.start()).name_of(photo(35, 9)) == "Zoë 山田"
    (everyone,) = json_lines("people", "--config", daemon.config)
    assert [(p["name"], len(p["photos"])) for p in everyone if p["last_seen"]] == [("Zoë 山田", 5)]
    assert not any(p.stat().st_mode & 0o007 for p in [daemon.state, *daemon.state.rglob("*")])


def test_people_says_who_is_close(make_daemon):
    daemon = make_daemon()
    faces.enrol(daemon.people, {"Twin": 35}, (1, 2, 3, 4))
    faces.enrol(daemon.people, {"Other twin": 35}, (5, 6, 7, 8))
    assert "Twin and Other twin are close" in daemon.cli("people").stdout


@pytest.mark.parametrize("running", [True, False])
def test_enrol_from_a_camera_then_forget_while_in_view(make_daemon, running):
    with Mjpeg(lambda i: scene([(face(35, 1 + i // 5 % 8), 99, 99)], seed=i)) as camera:
        daemon = make_daemon(f'[sources.door]\ninput = "{camera.url}"')
        if running:
            daemon.start()
        (report,) = json_lines(
            "enroll", "Quentin", "--from", "door", "--seconds", 3, "--config", daemon.config
        )
        assert report["used"] >= 3
        (daemon if running else daemon.start()).wait("heartbeat", present={"door": ["Quentin"]})
        daemon.cli("forget", "Quentin", "--yes")
        assert traces_of("Quentin", daemon.state, daemon.people, daemon.log) == []
        daemon.wait("identity", source="door", name=None)
        daemon.wait("heartbeat", present={"door": []})
        daemon.stop()
        assert traces_of("Quentin", daemon.state, daemon.people, daemon.log) == []


@pytest.mark.parametrize("running", [True, False])
def test_forget_leaves_no_byte_even_with_training_in_flight(make_daemon, running):
    daemon = make_daemon(
        "[events]\nsnapshot_hours = 1", people=faces.HOUSEHOLD | {"Quentin": 35}
    ).start()
    shutil.copy(photo(35, 7), daemon.inbox / "Quentin at the door.pgm")
    snapshot = Path(daemon.wait("identity", name="Quentin")["snapshot"])
    assert Image.open(snapshot).size == (92, 112)
    daemon.cli("forget", "Quentin", input="n\n", status=1)
    assert "Did you mean Quentin?" in daemon.cli("forget", "Quentn", "--yes", status=1).stderr
    daemon.cli("forget", "door", "--yes", status=1)
    assert "Quentin at the door.pgm" in daemon.cli("history").stdout
    faces.enrol(daemon.people, {"Quentin": 35}, [8, 9])
    if not running:
        daemon.kill()
    assert traces_of("Quentin", daemon.state, daemon.people, daemon.log)
    assert "8 photos erased" in daemon.cli("forget", "Quentin", input="y\n").stdout
    assert (traces_of("Quentin", daemon.state, daemon.people, daemon.log), snapshot.exists()) == (
        [],
        False,
    )
    daemon = daemon if running else daemon.start()
    time.sleep(1)
    assert [daemon.name_of(photo(who, 10)) for who in (35, "Ann")] == [None, "Ann"]
    assert [v["name"] for v in json_lines("history", "--config", daemon.config)] == [
        None,
        None,
        "Ann",
    ]


def test_forget_refuses_a_state_and_a_people_folder_that_do_not_belong_together(daemon, tmp_path):
    other = faces.enrol(tmp_path / "other", {"Ann": 5})
    daemon.cli("forget", "Ann", "--yes", "--people", other, status=2)
    daemon.stop()
    assert "--people" in fisherd("forget", "Ann", "--yes", "--state", daemon.state, status=2).stderr
    assert (daemon.people / "Ann").exists()
    assert (other / "Ann").exists()


def test_corrections_change_recognition_and_history(make_daemon):
    # So low a threshold names a stranger, which the default would rarely let this test do.
    daemon = make_daemon("[recognition]\nthreshold = 0.05").start()
    stranger, wrong = next(
        (p, e) for p in faces.OTHERS for e in daemon.show(photo(p, 1)) if e["name"]
    )
    daemon.cli("correct", wrong["seq"], "--nobody")
    daemon.wait("corrected", corrects=wrong["seq"], name=None)
    assert wrong["name"] not in [daemon.name_of(photo(stranger, n)) for n in (1, 2)]
    (own,) = daemon.show(photo(wrong["name"], 7))
    assert own["name"] == wrong["name"]
    (newcomer,) = daemon.show(photo(40, 1))
    daemon.cli("correct", newcomer["seq"], "Slip")
    assert "used" in daemon.cli("correct", newcomer["seq"], "Flo").stdout
    assert not (daemon.people / "Slip").exists()
    assert daemon.name_of(photo(40, 2)) == "Flo"
    history = {v["seq"]: v["name"] for v in json_lines("history", "--config", daemon.config)}
    assert (history[wrong["seq"]], history[newcomer["seq"]]) == (None, "Flo")
    assert "no `identity` or `left` event" in daemon.cli("correct", 9999, "Flo", status=1).stderr
    assert f"not {wrong['name']}" in daemon.cli("people").stdout
    daemon.cli("forget", wrong["name"], "--yes")
    assert list(daemon.people.glob(".nobody/*")) == []


def test_not_gus_means_only_not_gus(make_daemon):
    # So low a threshold takes a stranger for Gus, as the default does only with a look-alike.
    daemon = make_daemon("[recognition]\nthreshold = 0.05", people={"Gus": 5}).start()
    ivy, mistake = next(
        (who, seen) for who in faces.OTHERS for seen in daemon.show(photo(who, 7)) if seen["name"]
    )
    assert "not Gus" in daemon.cli("correct", mistake["seq"], "--nobody").stdout
    assert daemon.name_of(photo(ivy, 7)) is None

    daemon.cli("enroll", "Ivy", *(photo(ivy, number) for number in range(1, 7)))
    assert len(list(daemon.people.glob(".nobody/Gus/*"))) == 1
    assert [daemon.name_of(photo(ivy, number)) for number in range(7, 11)] == ["Ivy"] * 4
    assert daemon.name_of(photo(5, 7)) == "Gus"


@pytest.fixture
def hub(tmp_path):
    """A stand-in for the model hub. Yields the file that it serves, and its address."""
    (file := tmp_path / "hub" / download.HUB_PATH).parent.mkdir(parents=True)
    handler = partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "hub")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield file, {"env": os.environ | {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}"}}
        server.shutdown()


def test_a_failed_download_changes_nothing(make_daemon, hub, tmp_path):
    (file, options), daemon = hub, make_daemon()
    assert "404" in daemon.cli("models", "install", status=1, **options).stderr
    file.write_bytes(b"not SFace")
    assert "--from FOLDER" in daemon.cli("models", "install", status=1, **options).stderr
    assert "SHA-256" in daemon.cli("models", "install", "--from", file.parent, status=1).stderr
    assert list(daemon.state.glob("weights/*")) == []


def test_the_daemon_retrains_onto_sface_without_stopping(daemon, hub):
    need(os.environ.get("FISHERD_TEST_SFACE"), "FISHERD_TEST_SFACE, a copy of SFace")
    file, options = hub
    shutil.copy(os.environ["FISHERD_TEST_SFACE"], file)
    (before,) = daemon.show(photo("Ann", 7))
    daemon.cli("models", "install", **options)

    def served_by_a_new_model():
        (event,) = daemon.show(photo("Ann", 7))
        assert event["name"] == "Ann"
        return event["model"] != before["model"]

    eventually(served_by_a_new_model, 90)
    assert "sface features" in daemon.log.read_text()
    assert daemon.name_of(photo(35, 7)) is None


def test_a_name_may_be_that_of_a_file_but_a_photo_is_no_name(make_daemon, tmp_path):
    daemon = make_daemon()
    (tmp_path / "Guest").write_text("notes")
    assert "1 photo added" in daemon.cli("enroll", "Guest", photo(40, 1), cwd=tmp_path).stdout
    assert "comes first" in daemon.cli("enroll", photo(40, 1), photo(40, 2), status=2).stderr
    assert "inbox is a folder" in daemon.cli("enroll", "Guest", "--from", "inbox", status=2).stderr

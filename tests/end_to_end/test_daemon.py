import json
import os
import re
import shutil
import signal
import socket
import threading
import time

import jsonschema
import numpy as np
import pytest

from tests.harness import FISHERD, ROOT, eventually, faces, program, shared
from tests.harness.daemon import fisherd, json_lines
from tests.harness.faces import photo
from tests.harness.servers import Mjpeg


def test_ten_orl_people_are_named_and_others_are_not(make_daemon):
    orl, daemon = shared("people/orl"), make_daemon(people={})
    files = {(p, n): next(orl.glob(f"s{p}/{n}.*")) for p in range(1, 21) for n in range(1, 11)}
    for (person, number), file in files.items():
        if person <= 10 and number <= 6:
            (daemon.people / f"s{person}").mkdir(exist_ok=True)
            shutil.copy(file, daemon.people / f"s{person}")
    daemon.start()
    named = {key: daemon.name_of(file) for key, file in files.items() if key[1] > 6}
    assert sum(name == f"s{person}" for (person, _), name in named.items()) >= 36
    assert sum(name not in (None, f"s{person}") for (person, _), name in named.items()) <= 1


def test_events_follow_the_contract(daemon):
    (known,), (stranger,) = daemon.show(photo("Ann", 7)), daemon.show(photo(35, 7))
    assert (known["verdict"], known["name"], known["stale"], known["track"]) == (
        "known",
        "Ann",
        False,
        None,
    )
    assert known["score"] >= known["threshold"] > stranger["score"]
    assert {"identity/known/Ann/inbox/", "identity/stranger/inbox/", "file/inbox/"} < set(
        daemon.topics
    )
    beat = daemon.wait("heartbeat")
    assert (beat["people"], beat["sources"], beat["model"]) == (5, {"inbox": "up"}, known["model"])
    seqs = [event["seq"] for event in daemon.events if event["type"] != "heartbeat"]
    assert seqs == list(range(seqs[0], beat["seq"] + 1))
    schema = json.loads((ROOT / "docs/events.schema.json").read_text())
    for event in daemon.events:
        jsonschema.validate(event, schema)
    assert daemon.get("/healthz")[0] == 200
    assert daemon.metric("faces_total", verdict="known") == 1
    assert b"Ann" not in daemon.get("/metrics")[1] + daemon.log.read_bytes()


def test_from_nobody_to_one_person_and_back_without_a_restart(make_daemon):
    daemon = make_daemon(people={}).start()
    assert daemon.name_of(photo("Ann", 7)) is None
    faces.enrol(daemon.people, {"Ann": 5}, [6])
    daemon.wait("model", state="loaded", people=1)
    assert [daemon.name_of(photo(who, 7)) for who in ("Ann", "Bea")] == ["Ann", None]
    shutil.rmtree(daemon.people / "Ann")
    daemon.wait("model", state="loaded", people=0)
    assert daemon.name_of(photo("Ann", 7)) is None


def test_no_file_is_lost_or_unnamed_while_models_are_swapped(make_daemon, model_path, tmp_path):
    other, served = tmp_path / "other.npz", tmp_path / "served.npz"
    fisherd("train", faces.enrol(tmp_path / "two", {"Ann": 5, "Bea": 6}), "-o", other)
    shutil.copy(model_path, served)
    daemon, done = make_daemon("", "--model", served).start(), threading.Event()

    def swap():
        for source in [other, model_path] * 4:
            shutil.copy(source, tmp_path / "next").replace(served)
            daemon.process.send_signal(signal.SIGHUP)
            time.sleep(0.2)
        done.set()

    threading.Thread(target=swap).start()
    while not done.is_set():
        assert daemon.name_of(photo("Ann", 7)) == "Ann"
    assert len({event["model"] for event in daemon.of("identity")}) == 2
    assert daemon.of("model", state="refused") == []


@pytest.mark.parametrize("own_model", [True, False])
def test_a_bad_model_file_changes_nothing(make_daemon, model_path, tmp_path, own_model):
    served = shutil.copy(model_path, tmp_path / "served.npz")
    daemon = make_daemon("", *([] if own_model else ["--model", served])).start()
    served = daemon.state / "model.npz" if own_model else served
    (before,) = daemon.show(photo("Ann", 7))
    served.write_bytes(served.read_bytes()[:5000])
    assert "half-written" in daemon.wait("model", state="refused", model=before["model"])["cause"]
    (after,) = daemon.show(photo("Ann", 7))
    assert (after["name"], after["model"]) == ("Ann", before["model"])
    assert daemon.metric("model_refusals_total") >= 1
    if not own_model:
        np.savez(served, header=np.frombuffer(b'{"format": 3}', np.uint8))
        daemon.wait("model", state="refused", where=lambda event: "format 3" in event["cause"])
        assert daemon.metric("model_ok") == 0
        shutil.copy(model_path, served)
    eventually(lambda: daemon.metric("model_ok") == 1)


def test_a_people_folder_that_vanishes_or_is_unmounted_keeps_the_model(daemon):
    away = daemon.people.rename(daemon.root / "away")
    daemon.wait("model", state="refused", people=5)
    daemon.people.mkdir()
    assert "mounted" in daemon.wait("model", state="refused")["cause"]
    daemon.stop()
    assert daemon.start().name_of(photo("Ann", 7)) == "Ann"
    assert daemon.metric("people_folder_ok") == 0
    away.replace(daemon.people)
    eventually(lambda: daemon.metric("people_folder_ok") == 1)


def test_it_is_not_ready_and_files_wait_until_there_is_a_model(make_daemon, model_path, tmp_path):
    daemon = make_daemon("", "--model", tmp_path / "late.npz").start(ready=False)
    daemon.wait("heartbeat", model=None, sources={"inbox": "up"})
    shutil.copy(photo("Ann", 7), daemon.inbox)
    assert daemon.get("/healthz")[0] == 503
    shutil.copy(model_path, tmp_path / "late.npz")
    daemon.wait("identity", name="Ann")


def test_sigterm_stops_it_within_two_seconds_even_with_a_camera_that_hangs(make_daemon):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        url = f"rtsp://127.0.0.1:{mute.getsockname()[1]}/x"
        daemon = make_daemon(f'[sources.mute]\ninput = "{url}"').start()
        assert daemon.name_of(photo("Ann", 7)) == "Ann"
        faces.enrol(daemon.people, {"New": 35})
        time.sleep(0.3)
        daemon.process.terminate()
        assert daemon.process.wait(2) == 0


def test_what_stops_the_start_is_explained(daemon, tmp_path):
    assert "another fisherd is running" in daemon.cli("run", status=1).stderr
    elsewhere = ["run", "--state", tmp_path / "state"]
    assert "change `publish`" in daemon.cli(*elsewhere, status=1).stderr
    assert (
        "change `http`"
        in daemon.cli(*elsewhere, "--publish", f"ipc://{tmp_path}/s", status=1).stderr
    )
    assert (
        "fisherd keys add" in daemon.cli(*elsewhere, "--publish", "tcp://*:5556", status=2).stderr
    )
    daemon.config.write_text("pepole = 'x'")
    assert "Did you mean `people`?" in daemon.cli("run", status=2).stderr


def test_the_textbook_configuration_serves(make_daemon, tmp_path):
    textbook = (ROOT / "config/textbook.toml").read_text().replace("format = 1", "")
    household = {f"s{p}": p for p in (*faces.HOUSEHOLD.values(), *faces.OTHERS[:6])}
    daemon = make_daemon(textbook, people=household).start()
    right = [daemon.name_of(photo(p, n)) == name for name, p in household.items() for n in (7, 8)]
    assert np.mean(right) > 0.5
    assert [daemon.name_of(photo(p, n)) for p in faces.OTHERS[6:] for n in range(1, 6)].count(
        None
    ) >= 8
    (tmp_path / "noise.pgm").write_bytes(b"P5 46 56 255\n" + np.random.default_rng(0).bytes(2576))
    assert daemon.show(tmp_path / "noise.pgm") == []


def test_train_and_identify(tmp_path):
    (summary,) = json_lines("train", faces.enrol(tmp_path / "people"), "-o", tmp_path / "model")
    assert (summary["people"], summary["photos"], summary["features"]) == (5, 30, "builtin")
    probes = faces.enrol(tmp_path / "probes", {"a": 5, "b": 35}, [7])
    (probes / "broken.jpg").write_bytes(b"")
    events = json_lines("identify", "--model", tmp_path / "model", probes)
    assert [(e["type"], e.get("name"), e.get("error")) for e in events] == [
        ("identity", "Ann", None),
        ("file", None, None),
        ("identity", None, None),
        ("file", None, None),
        ("file", None, "the file is empty"),
    ]
    assert "a/7.pgm: Ann" in fisherd("identify", "--model", tmp_path / "model", probes).stdout
    assert "damaged" in fisherd("identify", "--model", probes / "a/7.pgm", probes, status=1).stderr


def test_the_demo_ends_with_its_score():
    lines = fisherd("demo").stdout.splitlines()
    named = sum(
        " score " in line and "stranger" not in line and "uncertain" not in line for line in lines
    )
    assert named >= 29
    assert lines[-2:] == [
        f"Enrolled people: {named} of 32 photos named rightly, 0 wrongly.",
        "Strangers: 0 of 20 photos given a name.",
    ]


def test_it_connects_to_its_camera_and_nothing_else(make_daemon, tmp_path):
    trace = [
        program("strace"),
        "-f",
        "--seccomp-bpf",
        "-e",
        "trace=connect,sendto,sendmsg,sendmmsg",
        "-o",
        str(tmp_path / "trace"),
    ]
    with Mjpeg(lambda i: faces.scene([(faces.face("Ann", 7), 100, 100)], seed=i)) as camera:
        daemon = make_daemon(f'[sources.door]\ninput = "{camera.url}"', command=[*trace, FISHERD])
        daemon.start(ready=False, start_new_session=True)
        try:
            daemon.wait("identity", 120, name="Ann")
            time.sleep(3)
        finally:  # killing strace alone would leave the daemon running
            os.killpg(daemon.process.pid, signal.SIGTERM)
        daemon.process.wait(20)
    ports = set(
        re.findall(r"AF_INET6?, sin6?_port=htons\((\d+)\)", (tmp_path / "trace").read_text())
    )
    assert ports == {camera.url.split(":")[2].partition("/")[0]}

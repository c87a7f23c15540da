import json
import re
import shutil
from contextlib import ExitStack

import pytest
import zmq

from tests.harness import eventually
from tests.harness.daemon import fisherd
from tests.harness.faces import photo


@pytest.fixture
def daemon(make_daemon, model_path):
    daemon = make_daemon("[events]\ncurve = true", "--model", model_path)
    for name in ("kept", "other"):
        daemon.cli("keys", "add", name, "-o", daemon.root / name)
    return daemon


@pytest.fixture
def connect(daemon):
    def connect(name, kind=zmq.SUB, endpoint=None):
        socket = stack.enter_context(zmq.Context.instance().socket(kind))
        socket.linger, socket.rcvtimeo = 0, 30_000
        for part, key in re.findall(r'(\w+)-key = "(.*)"', (daemon.root / name).read_text()):
            setattr(socket, f"curve_{part}key", key.encode())
        socket.connect(endpoint or daemon.endpoint)
        if kind == zmq.SUB:
            socket.subscribe(b"")
        return socket

    with ExitStack() as stack:
        yield connect


def wait_for(socket, topic):
    while not (message := socket.recv_multipart())[0].startswith(topic):
        pass
    return json.loads(message[1])


@pytest.mark.parametrize("transport", ["tcp", "ipc"])
def test_a_removed_key_gets_nothing_more_and_others_stay_connected(daemon, connect, transport):
    if transport == "ipc":
        daemon.endpoint = f"ipc://{daemon.root}/events"
        daemon.flags += ["--publish", daemon.endpoint]
    daemon.start(ready=False)
    kept, removed = connect("kept"), connect("other")
    port = wait_for(removed, b"heartbeat")["replay"]
    replay = connect(
        "other", zmq.REQ, f"tcp://127.0.0.1:{port}" if port else f"{daemon.endpoint}.replay"
    )
    replay.send_json({"since": 0})
    assert replay.recv_json()["error"] is None
    wait_for(kept, b"heartbeat")
    with kept.get_monitor_socket(zmq.EVENT_DISCONNECTED) as disconnections:
        daemon.cli("keys", "remove", "other")
        shutil.copy(photo("Ann", 7), daemon.inbox)
        replay.send_json({"since": 0})
        wait_for(kept, b"identity/known/Ann")
        assert (replay.poll(1500), disconnections.poll(0)) == (0, 0)
        kept.disable_monitor()
    for _ in range(100):
        if not removed.poll(0):
            break
        assert not removed.recv_multipart()[0].startswith(b"identity")
    assert not removed.poll(1500)


def test_a_bad_key_file_locks_out_only_its_subscriber_until_it_is_mended(daemon, connect):
    path = daemon.state / "keys/allowed/other.key"
    sound = path.read_bytes()
    path.write_bytes(b"")
    (path.parent / "junk.key").write_text(f'curve\n    public-key = "{"~" * 40}"\n')
    daemon.start(ready=False)
    wait_for(connect("kept"), b"heartbeat")
    assert not connect("other").poll(1000)
    assert daemon.metric("unusable_keys") == 2
    listed, checked = daemon.cli("keys", "list", status=1), daemon.cli("doctor", status=1)
    assert "kept" in listed.stdout
    for text in (listed.stderr, checked.stdout, daemon.log.read_text()):
        assert "other.key holds no public key" in text
    path.write_bytes(sound)
    wait_for(connect("other"), b"heartbeat")
    eventually(lambda: daemon.metric("unusable_keys") == 1)


def test_a_damaged_key_of_the_daemons_own_is_named(daemon):
    (daemon.state / "keys/server.key_secret").write_bytes(b"")
    refusal = fisherd("run", "--config", daemon.config, status=2, timeout=60).stderr
    assert "server.key_secret holds no public key" in refusal

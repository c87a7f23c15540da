"""The bridge on a real broker, with events made by hand."""

import json
import time
from contextlib import ExitStack, closing
from itertools import count

import pytest
from msgspec.structs import replace

from fisherd.config.settings import MqttSettings, Settings
from fisherd.events.mqtt import sightings, states
from fisherd.events.mqtt.bridge import Mqtt
from fisherd.events.mqtt.record import Lineage
from fisherd.events.mqtt.topics import short_hash
from fisherd.protocol import Heartbeat, Source, timestamp
from tests.harness import eventually
from tests.harness.broker import Listener, Relay, retained
from tests.harness.events import seen
from tests.harness.servers import mosquitto

ROOT, ANN = "fisherd/hall", short_hash("Ann")


@pytest.fixture
def port(tmp_path, caplog):
    with mosquitto(tmp_path).start() as broker:
        yield broker.port
    assert not [each for each in caplog.get_records("call") if each.exc_info]


@pytest.fixture
def listener(port):
    with closing(Listener(port)) as listener:
        yield listener


@pytest.fixture
def start(tmp_path, port, listener):
    def start(node="hall", state="state", people=("Ann", "Bea"), port=port, **broker):
        (tmp_path / state).mkdir(exist_ok=True)
        settings = Settings(state=tmp_path / state, node=node)
        bridge = Mqtt(settings, MqttSettings("127.0.0.1", port, **broker))
        bridge.set_sources(["door"])
        bridge.set_people(dict.fromkeys(people, Lineage()))
        before = len(listener.on(status := f"{node}/status"))
        stack.callback(bridge.close)
        bridge.start()
        eventually(lambda: b"online" in [m.payload for m in listener.on(status)[before:]])
        return bridge

    with ExitStack() as stack:
        yield start


@pytest.fixture
def pictured(tmp_path):
    """Makes a sighting with a picture of its own."""
    numbers = count(1)

    def pictured(name=None):
        (path := tmp_path / f"{(seq := next(numbers))}.jpg").write_bytes(b"picture %d" % seq)
        return replace(seen(name), seq=seq, snapshot=str(path))

    return pictured


def beat(door="up", present=(), model="m"):
    fields = {"sources": {"door": door}, "present": {"door": list(present)}}
    return Heartbeat(time=timestamp(time.time()), model=model, people=2, **fields)


def unique_ids(port):
    configs = (text for topic, text in retained(port).items() if topic.endswith("/config"))
    return {json.loads(text)["unique_id"] for text in configs}


def test_no_last_will_outlives_a_new_connection(start, port, listener):
    def statuses():
        return [message.payload for message in listener.on("hall/status")]

    with closing(Relay(port)) as network:
        start(port=network.port)
        old_connection = network.blip()
        eventually(lambda: statuses().count(b"online") == 2)
        before = statuses()
        old_connection.shutdown(2)
        time.sleep(0.3)
        assert statuses() == before
        listener.client.publish(f"{ROOT}/status", "offline", retain=True)  # as 0.1.0's will
        eventually(lambda: statuses()[len(before) :] == [b"offline", b"online"])


def test_each_sighting_follows_its_own_picture_or_has_none(
    start, port, listener, pictured, monkeypatch
):
    monkeypatch.setattr(sightings, "LONGEST_WAIT_SECONDS", 1.2)
    bridge, events = start(), [pictured() for _ in range(8)]
    for event in events:
        bridge.send(event)
    eventually(lambda: len(listener.on("/sighting/door")) == 8)
    shown, got = {}, []
    for message in listener.on("/door"):
        if message.topic == f"{ROOT}/sighting/door":
            sighting = json.loads(message.payload)
            got.append((sighting["seq"], sighting["picture"]))
            if sighting["picture"]:
                assert shown[f"{ROOT}/picture/door"] == b"picture %d" % sighting["seq"]
                assert json.loads(shown[f"{ROOT}/details/picture/door"])["picture"] == got[-1][1]
        shown[message.topic] = message.payload
    assert [seq for seq, _ in got] == list(range(1, 9))
    assert (got[0][1], got[1][1]) == (1, 2)
    assert None in [picture for _, picture in got]
    assert [topic for topic in retained(port) if topic.startswith(ROOT)] == [f"{ROOT}/status"]


def test_pictures_go_with_the_oldest_file_also_after_a_restart(start, listener, pictured, tmp_path):
    bridge = start()
    bridge.send(pictured())
    bridge.send(pictured())
    eventually(lambda: listener.last(f"{ROOT}/picture/door") == b"picture 2")
    bridge.close(5)
    (tmp_path / "1.jpg").unlink()
    start().send(beat())
    eventually(lambda: listener.last(f"{ROOT}/details/picture/door")["erased"])
    assert listener.last(f"{ROOT}/picture/door").startswith(b"\xff\xd8")
    assert len(listener.on("/sighting/door")) == 2


def test_a_fault_is_no_empty_scene(start, listener, monkeypatch):
    def after(event, **wanted):
        bridge.send(event)
        subjects = {"working": "door", "person": ANN, "present": "door"}
        eventually(
            lambda: all(listener.last(f"{ROOT}/{k}/{subjects[k]}") == v for k, v in wanted.items())
        )

    bridge = start()
    after(beat(model=None), working=b"offline", person=b"None", present=None)
    after(beat(), working=b"online", person=b"OFF", present={"names": []})
    after(replace(seen("Ann"), stale=True))
    after(beat(present=["Bea"]), present={"names": ["Bea"]})
    assert b"ON" not in [message.payload for message in listener.on(f"hall/person/{ANN}")]
    after(beat(present=["Ann"]), person=b"ON", present={"names": ["Ann"]})
    assert listener.last(f"{ROOT}/details/person/{ANN}")["source"] == "door"
    monkeypatch.setattr(states, "JUST_SEEN_SECONDS", 0)
    bridge.send(Source(source="door", state="down", cause="it fell"))
    after(beat("down"), working=b"offline", person=b"None", present={"names": ["Ann"]})
    assert listener.last(f"{ROOT}/details/working/door") == {"cause": "it fell"}


def test_a_forget_is_repeated_until_home_assistant_has_heard_it(start, port, listener, pictured):
    def hello():
        listener.messages.clear()
        listener.client.publish("homeassistant/status", "online")
        eventually(lambda: listener.on("hall/status"))
        return [m.topic for m in listener.messages if ANN in m.topic or "/sighting/" in m.topic]

    bridge = start()
    for _ in range(3):  # two of them wait for their pictures' turns
        bridge.send(pictured("Ann"))
    bridge.set_people({"Bea": Lineage()})
    bridge.send(pictured())
    eventually(lambda: listener.last(f"{ROOT}/picture/door") == b"picture 4")
    eventually(lambda: len(listener.on("/sighting/door")) == 3)
    sent = [json.loads(message.payload) for message in listener.on("/sighting/door")]
    assert [(s["event_type"], s["name"]) for s in sent] == [
        ("known", "Ann"),
        (None, None),
        ("stranger", None),
    ]
    bridge.close(5)
    start(people=["Bea"])
    config = f"homeassistant/binary_sensor/fisherd_hall/person_{ANN}/config"
    assert {config, f"{ROOT}/sighting/door"} <= set(hello())
    assert not any(b"Ann" in message.payload for message in listener.messages)
    assert hello() == []
    assert "Ann" not in str(retained(port))


def test_new_topics_keep_the_entities_and_leave_nothing_behind(start, port):
    start().close(5)
    before = unique_ids(port)
    start("porch", prefix="faces", discovery_prefix="ha")
    kept = retained(port)
    assert unique_ids(port) == before
    assert [t for t in kept if not t.startswith("ha/")] == ["faces/porch/status"]
    assert "fisherd/hall" not in str(kept)


def test_a_copied_state_folder_does_not_take_the_originals_device(start, port, tmp_path):
    start()
    before = retained(port)
    (tmp_path / "copy").mkdir()
    (tmp_path / "copy/mqtt.json").write_bytes((tmp_path / "state/mqtt.json").read_bytes())
    start("porch", "copy")
    assert before.items() <= retained(port).items()
    assert "fisherd_porch_door_sighting" in unique_ids(port)


def test_pushed_sources_get_entities_up_to_a_limit(start, port, listener):
    bridge = start()
    for number in (*range(20), 0, 20):
        bridge.send(replace(seen(None), source=f"bell{number}"))
    eventually(lambda: listener.on("/sighting/bell20"))
    bridge.close(5)
    start()
    wanted = {
        f"fisherd_hall_bell{n}_{kind}"
        for n in {*range(21)} - {1}
        for kind in ("sighting", "picture")
    }
    assert {each for each in unique_ids(port) if "bell" in each} == wanted

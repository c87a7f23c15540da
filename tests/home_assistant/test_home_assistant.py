import io
import json
import re
import shutil
import signal
import time
from contextlib import closing
from datetime import datetime
from pathlib import Path

import yaml
from PIL import Image

from tests.harness import FISHERD, ROOT, eventually, faces
from tests.harness.broker import Listener, Relay, mqtt_table, retained
from tests.harness.faces import photo
from tests.harness.home_assistant import BLUEPRINT
from tests.harness.servers import Mjpeg

SIGHTING, PICTURE = "event.fisherd_hall_inbox_sighting", "image.fisherd_hall_inbox_picture"
ANN, ANN_LAST = "binary_sensor.fisherd_hall_ann_just_seen", "sensor.fisherd_hall_ann_last_seen"
PICTURES = "[events]\nsnapshot_hours = 1\n"


def in_the_hall(daemon):
    daemon.config.write_text('node = "hall"\n' + daemon.config.read_text())
    return daemon


def start(make_daemon, hass, port, more=PICTURES):
    daemon = in_the_hall(make_daemon(mqtt_table(port, more))).start()
    eventually(lambda: hass.state(ANN) == "off" and hass.state(SIGHTING) == "unknown")
    return daemon


def from_blueprint(hass, phone, **more):
    inputs = {"sighting": SIGHTING, "picture": PICTURE, "phone": phone.device}
    inputs |= {"media_folder": str(hass.media), **more}
    return {"alias": "door", "use_blueprint": {"path": BLUEPRINT.name, "input": inputs}}


def from_the_docs():
    """The manual's examples, for this test's source."""
    text = (ROOT / "docs/home-assistant.md").read_text().replace("hall_door", "hall_inbox")
    return [yaml.safe_load(block) for block in re.findall(r"```yaml\n(.*?)```", text, re.S)]


def wait_until_back(hass):
    eventually(lambda: hass.state(SIGHTING) not in (None, "unavailable"), 90)


def is_blank(jpeg):
    darkest, brightest = Image.open(io.BytesIO(jpeg)).convert("L").getextrema()
    return brightest - darkest < 3


def mentions(hass, name):
    return [
        e for e, state in hass.states().items() if re.search(rf"(?i)(\b|_){name}(\b|_)", str(state))
    ]


def test_each_notification_has_the_picture_of_its_own_sighting(make_daemon, broker, hass, phone):
    daemon = start(make_daemon, hass, broker.port)
    hass.set_automations([from_blueprint(hass, phone, people=[ANN])])
    for who in (35, 16, "Bea", "Ann"):  # all at once
        shutil.copyfile(photo(who, 7), daemon.inbox / f"{who}.pgm")
    eventually(lambda: len(daemon.of("identity")) == 4 and len(phone.told) == 3)
    wanted = [event for event in daemon.of("identity") if event["name"] != "Bea"]
    assert phone.messages == [f"{e['name'] or 'A stranger'} is at the inbox." for e in wanted]
    assert [phone.picture(i) for i in range(3)] == [
        Path(e["snapshot"]).read_bytes() for e in wanted
    ]
    assert len({phone.picture(i) for i in range(3)}) == 3

    daemon.cli("rename", "Ann", "Anna {{ 1 + 1 }}")
    eventually(lambda: "Anna {{ 1 + 1 }} just seen" in hass.attributes(ANN)["friendly_name"])
    daemon.show(photo("Ann", 8))
    eventually(lambda: phone.messages[3:] == ["Anna {{ 1 + 1 }} is at the inbox."])
    assert not is_blank(hass.get(f"/api/image_proxy/{PICTURE}"))

    daemon.cli("forget", "Anna {{ 1 + 1 }}", "--yes")
    eventually(lambda: not mentions(hass, "anna?"))
    eventually(lambda: is_blank(hass.get(f"/api/image_proxy/{PICTURE}")))
    eventually(lambda: len(list(hass.media.rglob("*.jpg"))) == 20)
    time.sleep(1)
    assert all(is_blank(file.read_bytes()) for file in hass.media.rglob("*.jpg"))
    assert len(phone.told) == 4


def test_no_copy_outlasts_its_picture(make_daemon, broker, hass, phone):
    daemon = start(make_daemon, hass, broker.port, "[events]\nsnapshot_hours = 0.005\n")
    hass.set_automations([from_blueprint(hass, phone)])
    (first,) = daemon.show(photo(35, 7))
    eventually(lambda: phone.told)
    assert not is_blank(phone.picture(0))
    time.sleep(12)
    (second,) = daemon.show(photo(16, 7))
    eventually(lambda: not Path(first["snapshot"]).exists(), 90)
    eventually(lambda: len(list(hass.media.rglob("*.jpg"))) == 20)
    assert Path(second["snapshot"]).exists()
    time.sleep(1)
    assert is_blank(phone.picture(0))


def test_pictures_that_arrive_together_are_never_mixed_up(make_daemon, broker, hass, phone):
    daemon = start(make_daemon, hass, broker.port)
    hass.set_automations([from_blueprint(hass, phone, max_age=60)])
    with closing(Listener(broker.port)) as listener:
        hass.process.send_signal(signal.SIGSTOP)
        events = [daemon.show(photo(who, 7))[0] for who in (35, 16)]
        eventually(lambda: len(listener.on("/sighting/inbox")) == 2)
        hass.process.send_signal(signal.SIGCONT)
    eventually(lambda: len(phone.told) == 2)
    shown = [phone.picture(i) for i, told in enumerate(phone.told) if "image" in told["data"]]
    own = [Path(event["snapshot"]).read_bytes() for event in events]
    assert shown in (own, own[1:])

    hass.set_automations([from_blueprint(hass, phone, media_folder=str(daemon.root / "wrong"))])
    daemon.show(photo(18, 7))
    eventually(lambda: len(phone.told) == 3)  # a picture that cannot be copied costs no alert
    hass.log.write_text("")  # it reports that, rightly


def test_an_alert_comes_once_whatever_restarts(make_daemon, broker, hass, phone):
    def expect(alerts):
        """One more stranger, whose alerts must be the only new ones."""
        wait_until_back(hass)
        time.sleep(1)
        assert len(phone.told) == 2 * (alerts - 1)
        daemon.show(photo(35, alerts))
        eventually(lambda: len(phone.told) >= 2 * alerts)
        assert (
            sorted(phone.messages)
            == ["A stranger is at the inbox."] * alerts + ["A stranger is at the door."] * alerts
        )

    daemon = start(make_daemon, hass, broker.port, more="")
    hass.set_automations([from_blueprint(hass, phone, max_age=600), *from_the_docs()])
    expect(1)
    expect(2)
    assert not any("image" in told.get("data", {}) for told in phone.told)
    daemon.stop()
    eventually(lambda: hass.state(SIGHTING) == "unavailable")
    daemon.start()
    expect(3)
    broker.kill()
    eventually(lambda: hass.state(SIGHTING) == "unavailable")
    broker.start()
    expect(4)
    hass.stop()
    hass.start()
    expect(5)


def test_a_blip_is_survived_and_a_stalled_broker_alerts_nobody(make_daemon, broker, hass, phone):
    with closing(Relay(broker.port)) as network, closing(Listener(broker.port)) as listener:
        daemon = start(make_daemon, hass, network.port)
        hass.set_automations([from_blueprint(hass, phone), *from_the_docs()])
        old_connection = network.blip()
        eventually(lambda: [m.payload for m in listener.on("hall/status")].count(b"online") >= 2)
        old_connection.close()
        time.sleep(6)  # past the old connection's keep-alive
        daemon.show(photo(35, 7))
        eventually(lambda: len(phone.told) == 2)

        # A stalled broker may drop the sighting. With Home Assistant stalled, it surely comes late.
        for stalled in (broker.process, hass.process):
            before = hass.state(SIGHTING)
            stalled.send_signal(signal.SIGSTOP)
            daemon.show(photo(16, 7))
            time.sleep(17)
            stalled.send_signal(signal.SIGCONT)
            eventually(lambda: daemon.metric("mqtt_up"))
            time.sleep(2)
            wait_until_back(hass)
        eventually(lambda: hass.state(SIGHTING) != before)
        time.sleep(1)
        assert len(phone.told) == 2
        daemon.show(photo(16, 8))
        eventually(lambda: len(phone.told) == 4)


def test_a_dead_camera_is_no_empty_scene(make_daemon, broker, hass):
    present, problem = "sensor.fisherd_hall_door_present", "binary_sensor.fisherd_hall_door_problem"
    with Mjpeg(lambda i: faces.scene(seed=i), fps=5) as camera:
        daemon = start(make_daemon, hass, broker.port, f'[sources.door]\ninput = "{camera.url}"')
        eventually(lambda: (hass.state(present), hass.state(problem)) == ("nobody", "off"))
        assert hass.state(ANN_LAST) == "unknown"
        camera.picture = lambda i: faces.scene([(faces.face("Ann", 7), 120 + i % 9, 100)], seed=i)
        eventually(lambda: (hass.state(present), hass.state(ANN)) == ("Ann", "on"))
    eventually(lambda: (hass.state(present), hass.state(problem)) == ("unavailable", "on"))
    assert hass.attributes(problem)["cause"] == daemon.of("source", source="door")[-1]["cause"]
    assert "device_class" not in hass.attributes(ANN)
    eventually(lambda: hass.state(ANN) == "off", 45)

    daemon.stop()
    hass.stop()
    hass.start()
    daemon.start()
    eventually(lambda: hass.state(ANN_LAST) not in (None, "unavailable", "unknown"))
    left = datetime.fromisoformat(daemon.of("left")[-1]["last_seen"])
    assert abs(datetime.fromisoformat(hass.state(ANN_LAST)) - left).total_seconds() < 3
    assert hass.attributes(ANN_LAST)["source"] == "door"


def test_changes_made_while_the_others_are_away(make_daemon, broker, hass):
    daemon = start(make_daemon, hass, broker.port)
    daemon.show(photo("Bea", 7))
    eventually(lambda: SIGHTING in mentions(hass, "bea"))
    daemon.stop()
    daemon.cli("forget", "Bea", "--yes")  # with no daemon
    eventually(lambda: not mentions(hass, "bea"))
    assert is_blank(hass.get(f"/api/image_proxy/{PICTURE}"))
    daemon.start()
    wait_until_back(hass)
    eventually(lambda: not mentions(hass, "bea"))

    daemon.show(photo("Cy", 7))
    eventually(lambda: SIGHTING in mentions(hass, "cy"))
    hass.stop()
    daemon.cli("forget", "Cy", "--yes")  # with no Home Assistant
    hass.start()
    wait_until_back(hass)
    eventually(lambda: not mentions(hass, "cy"))

    daemon.show(photo("Dov", 7))
    eventually(lambda: SIGHTING in mentions(hass, "dov"))
    entities = hass.states().keys() - mentions(hass, "dov") | {SIGHTING}
    daemon.stop()
    broker.process.terminate()  # it saves what it retains
    broker.process.wait()
    assert "broker is away" in daemon.cli("forget", "Dov", "--yes").stderr
    daemon.cli("rename", "Ann", "Anna")
    daemon.config.write_text(daemon.config.read_text().replace('"hall"', '"porch"'))
    broker.start()
    daemon.start()
    wait_until_back(hass)
    eventually(lambda: hass.states().keys() == entities and not mentions(hass, "dov"))
    eventually(lambda: is_blank(hass.get(f"/api/image_proxy/{PICTURE}")))
    daemon.show(photo("Ann", 7))
    eventually(lambda: hass.state(ANN) == "on")
    assert hass.attributes(ANN)["friendly_name"] == "fisherd porch Anna just seen"
    assert not re.search("Bea|Cy|Dov|fisherd/hall", json.dumps(retained(broker.port)))


def test_the_entities_of_the_release_go_on(make_daemon, released_python, broker, hass):
    ann, present = "binary_sensor.fisherd_hall_ann", "sensor.fisherd_hall_inbox_present"
    old = [*released_python, "-m", "fisherd"]
    daemon = in_the_hall(make_daemon(mqtt_table(broker.port), command=old)).start()
    eventually(lambda: hass.state(ann) == hass.state(SIGHTING) == "unknown")
    daemon.show(photo("Bea", 7))
    eventually(lambda: SIGHTING in mentions(hass, "bea"))
    entities = hass.states().keys()
    daemon.stop()
    daemon.command = [FISHERD]
    daemon.start()
    eventually(lambda: (hass.state(ann), hass.state(present)) == ("off", "nobody"))
    assert entities < hass.states().keys()
    assert "device_class" not in hass.attributes(ann)
    daemon.cli("forget", "Bea", "--yes")
    eventually(lambda: not mentions(hass, "bea"))
    daemon.show(photo("Ann", 7))
    eventually(lambda: hass.state(ann) == "on" and hass.attributes(SIGHTING)["name"] == "Ann")


def test_a_pushed_picture_alerts_from_its_second_time_on(make_daemon, broker, hass, phone):
    """Its first gives it the entities that an automation needs."""
    daemon = start(make_daemon, hass, broker.port)
    token = {"Authorization": f"Bearer {daemon.cli('tokens', 'add', 'bell').stdout.strip()}"}
    sighting, picture = (entity.replace("inbox", "bell") for entity in (SIGHTING, PICTURE))
    assert daemon.get("/api/v1/identify?source=bell", photo(35, 7).read_bytes(), **token)[0] == 200
    eventually(lambda: hass.state(sighting) and hass.attributes(sighting).get("visitor"))
    hass.set_automations([from_blueprint(hass, phone, sighting=sighting, picture=picture)])
    daemon.get("/api/v1/identify?source=bell", photo(16, 7).read_bytes(), **token)
    eventually(lambda: phone.messages == ["A stranger is at the bell."])
    eventually(lambda: len(daemon.of("identity")) == 2)
    assert phone.picture(0) == Path(daemon.of("identity")[1]["snapshot"]).read_bytes()

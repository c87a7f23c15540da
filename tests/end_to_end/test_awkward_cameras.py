"""Cameras that are slow to test, side by side in one daemon with default settings."""

import io
import subprocess
import time
from contextlib import ExitStack
from datetime import datetime

import pytest
from PIL import Image

from fisherd.service import reception
from tests.harness import eventually, faces, free_port, program
from tests.harness.cameras import Raw, RtspRelay, Web, certificate, jpeg, outcome, rtsp_reply
from tests.harness.daemon import Daemon
from tests.harness.files import ffmpeg
from tests.harness.servers import Rtsp

SIZE = (320, 240)
STRANGER = 35


def showing(person, number=7, x=99):
    return faces.scene([(faces.face(person, number), x, 60)] if person else [], SIZE)


def slow_stills(person):
    """Someone moves about before a camera that takes 2 s over each picture."""
    steps = iter(range(10**6))

    def answer(_):
        time.sleep(2)
        step = next(steps)
        return jpeg(showing(person, 7 + step % 4, 60 + step % 2 * 100))

    return answer


def late_frames():
    """Loses all video for the first 12 s of each connection."""
    last = began = 0

    def edit(packet):
        nonlocal last, began
        began = began if time.monotonic() - last < 0.4 else time.monotonic()
        last = time.monotonic()
        return packet if last - began > 12 else None

    return edit


def without_ends_of_key_frames(packet):
    is_such = packet[12] & 0x1F == 28 and packet[13] == 0x45  # RFC 6184: the last part of an IDR
    return None if is_such else packet


def hls(folder, video, stack):
    command = [program("ffmpeg"), "-v", "quiet", "-nostdin", "-re", "-stream_loop", "-1"]
    command += ["-i", video, "-c", "copy", "-hls_time", "6", folder / "live.m3u8"]
    feeder = stack.enter_context(subprocess.Popen(command))
    stack.callback(feeder.kill)
    web = stack.enter_context(Web(lambda path: (folder / path[1:]).read_bytes()))
    web.feeder = feeder
    return web


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("awkward")
    ann = faces.write_video(folder / "ann.mp4", faces.visit("Ann", 3, before=0, size=SIZE))
    still = faces.write_video(folder / "still.mp4", [showing(None)] * 45)
    flat = ffmpeg("-i", ann, "-vf", "scale=352:132,setdar=4/3", "-g", 15, folder / "flat.mp4")
    side = ffmpeg("-i", ann, "-vf", "transpose=1", folder / "side.mp4")
    tag = "-c", "copy", "-metadata:s:v", "rotate=90"
    tagged = ffmpeg("-stream_loop", 100, "-i", side, *tag, folder / "tagged.mp4")
    tls, rtp = certificate(folder, "camera"), free_port() // 2 * 2 + 20_000
    with ExitStack() as stack:
        enter = stack.enter_context
        playlist = hls(folder, ann, stack)
        tcp = enter(Rtsp(folder)).start()
        ports = {"rtpAddress": f"127.0.0.1:{rtp}", "rtcpAddress": f"127.0.0.1:{rtp + 1}"}
        udp = enter(Rtsp(folder, rtspTransports=["udp"], **ports)).start()
        tcp.feed(ann)
        tcp.feed(still, "still")
        tcp.feed(flat, "flat")
        udp.feed(ann)
        for url in (*map(tcp.url, ("live", "still", "flat")), udp.url()):
            eventually(lambda url=url: outcome(url) == "up")
        eventually((folder / "live.m3u8").exists)
        quiet = enter(Web(lambda _: jpeg(showing(None))))
        moved = enter(Raw(lambda request: rtsp_reply(request, 302, Location=tcp.url())))
        urls = {
            "hls": playlist.url("live.m3u8"),
            "udp": udp.url(),
            "moved": f"rtsp://127.0.0.1:{moved.port}/",
            "wakes": enter(RtspRelay(tcp.port, delay=12)).url(),
            "late": enter(RtspRelay(tcp.port, edit=late_frames())).url(),
            "dead": f"rtsp://127.0.0.1:{enter(Raw(lambda _: None)).port}/",
            "lossy": enter(RtspRelay(tcp.port, edit=without_ends_of_key_frames)).url(),
            "flat": tcp.url("flat"),
            "side": tagged,
            "still_room": tcp.url("still"),
            "frozen": enter(
                RtspRelay(tcp.port, edit=lambda packet: packet[:4] + bytes(4) + packet[8:])
            ).url("still"),
            "quiet": quiet.url(),
            "slow_member": enter(Web(slow_stills("Bea"), "MD5", "a/b%")).url(login="admin:a/b%@"),
            "slow_stranger": enter(Web(slow_stills(STRANGER))).url(),
            "same_stranger": enter(Web(lambda _: jpeg(showing(STRANGER)))).url(),
            "pinned": enter(Web(lambda _: jpeg(showing("Cy")), tls=tls)).url(),
        }
        toml = "".join(f'[sources.{name}]\ninput = "{url}"\n' for name, url in urls.items())
        toml += f'certificate_sha256 = "{tls.fingerprint}"'
        daemon = enter(Daemon(folder / "daemon", toml))
        faces.enrol(daemon.people)
        daemon.playlist, daemon.quiet = playlist, quiet
        yield daemon.start()
        assert "Traceback" not in daemon.log.read_text()


def states(site, source):
    return [event["state"] for event in site.journalled("source") if event["source"] == source]


def verdicts(site, source):
    events = site.journalled("identity")
    return [event["name"] or event["verdict"] for event in events if event["source"] == source]


@pytest.mark.parametrize(
    ("source", "verdict"),
    [
        ("udp", "Ann"),
        ("moved", "Ann"),
        ("hls", "Ann"),
        ("pinned", "Cy"),
        ("slow_member", "Bea"),
        ("slow_stranger", "stranger"),
        ("same_stranger", "stranger"),
    ],
)
def test_a_face_is_judged_on_a_camera_that_stays_up(site, source, verdict):
    assert set(eventually(lambda: verdicts(site, source))) == {verdict}
    assert states(site, source) == ["up"]


@pytest.mark.parametrize("source", ["wakes", "late"])
def test_a_slow_camera_is_waited_for(site, source):
    assert eventually(lambda: verdicts(site, source), 60) == ["Ann"]
    assert states(site, source) == ["down", "up"]


def test_only_the_link_that_spoils_most_frames_is_a_fault_and_it_stays_up(site):
    faults = eventually(
        lambda: [f for f in site.api("status")["faults"] if reception.LOSSY in f], 60
    )
    assert faults == [f"source lossy: {reception.LOSSY}"]
    assert states(site, "lossy") == ["up"]
    assert [site.metric("source_faulty", source=name) for name in ("lossy", "udp")] == [1, 0]
    assert f"Source lossy has a fault: {reception.LOSSY}" in site.log.read_text()


def test_a_dead_camera_is_reported_as_soon_as_ever(site):
    eventually(lambda: states(site, "dead"))
    events = site.journalled("source")
    (dead,) = (event for event in events if event["source"] == "dead")
    first, reported = (datetime.fromisoformat(event["time"]) for event in (events[0], dead))
    assert dead["cause"].startswith("timed out")
    assert (reported - first).total_seconds() < 10


def test_a_still_room_is_up_and_sees_its_next_visitor_but_a_stopped_clock_is_frozen(site):
    eventually(lambda: "Source frozen is down: the picture is frozen" in site.log.read_text())
    site.quiet.answer = lambda _: jpeg(showing("Dov"))
    assert eventually(lambda: verdicts(site, "quiet")) == ["Dov"]
    assert states(site, "quiet") == states(site, "still_room") == ["up"]


def test_one_visit_is_one_track_across_slow_stills(site):
    assert verdicts(site, "slow_member") == ["Bea"]
    assert verdicts(site, "slow_stranger") == ["stranger"]


def test_an_hls_event_is_dated_back_by_its_segment(site):
    eventually(lambda: verdicts(site, "hls"))
    event = next(event for event in site.journalled("identity") if event["source"] == "hls")
    sent, filmed = (datetime.fromisoformat(event[key]) for key in ("time", "captured_at"))
    assert (sent - filmed).total_seconds() > 5


def test_hls_reads_only_new_segments_and_each_once_until_they_stop(site):
    def segments():
        return [request.path for request in site.playlist.requests if request.path.endswith(".ts")]

    eventually(lambda: len(segments()) >= 3)
    assert states(site, "hls") == ["up"]
    site.playlist.feeder.kill()
    eventually(lambda: states(site, "hls") == ["up", "down"])
    assert len(set(segments())) == len(segments())
    assert "/live0.ts" not in segments()


@pytest.mark.parametrize("source", ["flat", "side"])
def test_a_stretched_or_turned_stream_is_named_and_shown_as_it_should_look(site, source):
    eventually(lambda: "Ann" in verdicts(site, source))
    status, picture = site.get(f"/api/v1/cameras/{source}/picture", **site.login())[:2]
    width, height = Image.open(io.BytesIO(picture)).size
    assert (status, width / height) == (200, pytest.approx(4 / 3, abs=0.02))
    assert set(verdicts(site, source)) == {"Ann"}

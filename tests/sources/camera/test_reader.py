import io
import random
import subprocess
import threading
import time
from itertools import count, pairwise

import av
import pytest

from fisherd.sources.camera import causes
from fisherd.sources.camera.live import LiveVideo, SpacedCap
from tests.harness import eventually, faces, program
from tests.harness.cameras import Raw, RtspRelay, Web, outcome, reading

LOGIN = "admin:s3cr#t@"


@pytest.mark.parametrize("login", ["Basic", "MD5", "SHA-256"])
@pytest.mark.parametrize(
    ("password", "typed"), [("a/b%", "a/b%"), ("a%41", "a%41"), ("a/é", "a%2F%C3%A9")]
)
def test_a_still_camera_takes_each_login(picture, login, password, typed):
    with Web(lambda _: picture, login, password) as web:
        assert outcome(web.url("snap.cgi?channel=1", f"admin:{typed}@")) == "up"
        assert outcome(web.url(login=f"admin:{typed}x@")) == causes.WRONG_LOGIN


def test_stills_are_polled_politely_and_a_refusal_or_two_is_borne(picture):
    answers = iter([picture, (503, {}, b""), picture, picture[:999]])
    with (
        Web(lambda _: next(answers, picture), "MD5", "pw") as web,
        reading(web.url(login="admin:pw@")) as sink,
    ):
        eventually(lambda: len(web.requests) > 7)
    assert not sink.causes
    assert sink.frames[0].in_colour().size == sink.frames[0].image.shape[::-1] == (320, 240)
    logged_in = [request.at for request in web.requests if request.login]
    assert len(logged_in) == len(web.requests) - 1
    assert len(logged_in) - 2 <= 2 * (logged_in[-1] - logged_in[0])
    assert web.connections <= 3


@pytest.mark.parametrize(
    ("label", "head"),
    [
        ("multipart/x-mixed-replace;boundary=a", b"--a\r\nContent-Type: image/jpeg\r\n\r\n"),
        ("text/plain", b"--a\r\nContent-Type: image/jpeg\r\n\r\n"),
        ("image/jpeg", b""),
    ],
)
def test_mjpeg_is_read_as_one_stream_however_it_is_labelled(picture, label, head):
    def frames():
        while True:
            yield head + picture + b"\r\n" * bool(head)
            time.sleep(0.05)

    with Web(lambda _: (200, {"Content-Type": label}, frames())) as web, reading(web.url()) as sink:
        eventually(lambda: len(sink.frames) > 3 or sink.causes)
    assert (sink.causes, len(web.requests)) == ([], 1)


@pytest.mark.parametrize(
    "flags", ["-f mpegts", "-f flv", "-f mp4 -movflags empty_moov+frag_keyframe"]
)
def test_other_streams_over_http(clip, flags):
    command = [program("ffmpeg"), "-v", "quiet", "-i", clip, "-c", "copy", *flags.split(), "-"]
    video = subprocess.check_output(command)
    with Web(lambda _: iter([video])) as web, reading(web.url()) as sink:
        assert eventually(lambda: sink.causes)[0] == causes.ENDED
    assert sink.frames[0].image.shape == (240, 320)


def test_the_other_protocols_of_a_restreamer(mediamtx):
    rtmp, hls = (f"127.0.0.1:{mediamtx.ports[name]}/live" for name in ("rtmp", "hls"))
    assert outcome(f"rtmp://{rtmp}?user=admin&pass=s3cr%23t") == "up"
    assert outcome(f"http://{LOGIN}{hls}/index.m3u8") == "up"
    assert outcome(mediamtx.url(login=LOGIN), transport="udp") == "up"  # it has only TCP


def test_hls_frames_are_dated_back_by_what_the_playlist_proves(clip, tmp_path):
    """Two segments of a second are listed at once, so the first began at least 2 s before."""
    command = [program("ffmpeg"), "-v", "quiet", "-i", clip, "-c", "copy", "-hls_time", "1"]
    subprocess.run([*command, tmp_path / "live.m3u8"], check=True)
    head, asked_at = "#EXTM3U\n#EXT-X-TARGETDURATION:1\n", []

    def answer(path):
        if path.endswith(".ts"):
            return (tmp_path / path[1:]).read_bytes()
        asked_at.append(time.monotonic())
        listed = range(2 * (len(asked_at) > 1))
        return (head + "".join(f"#EXTINF:1.0,\nlive{number}.ts\n" for number in listed)).encode()

    with Web(answer) as web, reading(web.url("live.m3u8"), max_fps=99) as sink:
        eventually(lambda: len(asked_at) > 3)
    times = [frame.seconds - asked_at[1] for frame in sink.frames]
    assert times == sorted(set(times))
    assert -2 <= times[0] < -0.5
    assert times[-1] - times[0] > 1


@pytest.mark.parametrize("scheme", ["rtsp", "rtsps", "http", "https"])
def test_a_reader_that_is_kept_waiting_stops_and_hangs_up(scheme):
    threads = set(threading.enumerate())
    with Raw(lambda _: None) as server:
        with reading(f"{scheme}://127.0.0.1:{server.port}/") as sink:
            eventually(lambda: server.requests)
        eventually(lambda: not server.open_connections, 5)
    assert not sink.causes
    eventually(lambda: set(threading.enumerate()) <= threads, 5)


def test_a_lost_packet_marks_frames_as_damaged_until_the_next_key_frame(mediamtx):
    def lose_the_end_of_a_key_frame(packet):
        if packet[12] & 0x1F == 28 and packet[13] == 0x45:  # RFC 6184: the last part of an IDR
            relay.edit = lambda packet: packet
            return None
        return packet

    with RtspRelay(mediamtx.port) as relay, reading(relay.url(login=LOGIN), max_fps=99) as sink:
        eventually(lambda: len(sink.frames) > 5)
        assert not any(frame.damaged for frame in sink.frames)
        relay.edit = lose_the_end_of_a_key_frame
        eventually(lambda: sink.frames[-1].damaged)
        eventually(lambda: not sink.frames[-1].damaged)
    assert 2 <= sum(frame.damaged for frame in sink.frames) <= 15


def test_lost_packets_are_noticed_in_h265_too(mediamtx, tmp_path):
    frames = faces.visit("Ann", 3, before=0, size=(320, 240))
    mediamtx.feed(faces.write_video(tmp_path / "a.mp4", frames, codec="libx265"), "h265")
    with RtspRelay(mediamtx.port) as relay, reading(relay.url("h265", LOGIN)) as sink:
        eventually(lambda: len(sink.frames) > 12)
        assert not any(frame.damaged for frame in sink.frames)
        numbers = count()
        relay.edit = lambda packet: packet if next(numbers) % 10 else None
        eventually(lambda: sink.frames[-1].damaged)
    mediamtx.starve("h265")


@pytest.mark.parametrize("codec", ["libx264", "libx265"])
@pytest.mark.parametrize("gop", ["open-gop=0", "open-gop=1"])
def test_reordered_frames_are_not_taken_for_damage(clip, codec, gop):
    command = [program("ffmpeg"), "-v", "quiet", "-i", clip, "-c:v", codec, "-preset", "veryfast"]
    command += [f"-{codec[3:]}-params", f"keyint=12:bframes=3:b-adapt=0:{gop}", "-f", "mpegts", "-"]
    with av.open(io.BytesIO(subprocess.run(command, capture_output=True).stdout)) as container:
        shots = list(LiveVideo(container, 10, threading.Event()).shots(lambda dropped: None))
    assert [shot.frame.damaged for shot in shots] == [False] * 45


@pytest.mark.parametrize("fps", [5, 15, 25, 30])
def test_picked_frames_keep_their_rate_and_never_come_back_to_back(fps):
    random.seed(fps)
    cap = SpacedCap(10)
    picked = [now for now in (n / fps for n in range(100 * fps)) if cap.admits(now)]
    assert len(picked) / 100 == pytest.approx(min(fps, 10), rel=0.02)
    assert min(b - a for a, b in pairwise(picked)) >= 0.04


def test_cameras_do_not_all_pick_the_same_moments():
    random.seed(0)
    caps = [SpacedCap(10) for _ in range(24)]
    at_once = [sum(cap.admits(n / 30) for cap in caps) for n in range(300)]
    assert max(at_once[1:]) < 20

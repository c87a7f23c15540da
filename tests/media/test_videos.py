import io
import subprocess

import av
import numpy as np
import pytest
from PIL import Image

from fisherd.errors import MediaError
from fisherd.media import clips, memory, videos
from fisherd.pipeline.frames import prepared, rotated
from tests.harness import program
from tests.harness.files import ffmpeg


def test_a_title_that_is_not_utf8_does_not_matter():
    file = io.BytesIO()
    with av.open(file, "w", format="matroska") as container:
        container.metadata["title"] = "cafXX"
        stream = container.add_stream("libx264", 10, width=64, height=64)
        for _ in range(10):
            container.mux(
                stream.encode(av.VideoFrame.from_ndarray(np.zeros((64, 64, 3), np.uint8)))
            )
        container.mux(stream.encode())
    latin = io.BytesIO(file.getvalue().replace(b"cafXX", b"caf\xe9\xff"))
    assert len(list(clips.read_file(latin, max_fps=10))) == 10


@pytest.mark.parametrize(
    ("rate", "max_fps"), [("30", 10), ("30000/1001", 10), ("25", 10), ("25", 4), ("8", 10)]
)
@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
def test_sparing_the_decoder_changes_no_analysed_frame(tmp_path, rate, max_fps, suffix):
    path = tmp_path / f"clip{suffix}"
    command = [program("ffmpeg"), "-v", "error", "-f", "lavfi", "-i"]
    command += [f"testsrc=duration=3:size=160x120:rate={rate}"]
    subprocess.run([*command, "-pix_fmt", "yuv420p", "-x264-params", "b-adapt=0", path], check=True)
    with av.open(str(path)) as container:
        cap, every = videos.RateCap(max_fps), list(container.decode(video=0))
    wanted = [videos.to_frame(f, 0).image.tobytes() for f in every if cap.admits(f.time)]
    with path.open("rb") as file:
        assert [frame.image.tobytes() for frame in clips.read_file(file, max_fps)] == wanted
    with av.open(str(path)) as container:
        packets = videos.packets_to_decode(container, container.streams.video[0], max_fps)
        decoded = sum(len(packet.decode()) for packet in packets)
    assert (decoded < len(every)) == (rate != "8")


@pytest.mark.parametrize("rate", [5, 10, 12, 15, 25, 30, 60])
def test_the_cap_passes_its_rate_or_every_frame(rate):
    cap = videos.RateCap(10)
    admitted = sum(cap.admits(frame / rate) for frame in range(60 * rate))
    assert admitted == pytest.approx(60 * min(rate, 10), abs=2)


@pytest.mark.parametrize("rate", [20, 25, 30, 60])
@pytest.mark.parametrize("beat", [2, 3, 4, 5, 6])
def test_the_cap_does_not_fall_in_step_with_a_beat(rate, beat):
    cap = videos.RateCap(10)
    phases = np.bincount([n % beat for n in range(30 * rate) if cap.admits(n / rate)], None, beat)
    assert phases.min() > 0.6 * phases.mean()


def first_frame(path):
    with path.open("rb") as file, videos.open_clip(file) as container:
        stream = videos.video_stream(container)
        decoded, _ = next(videos.decoded_frames(stream, container.demux(stream)))
        return decoded, videos.pixel_aspect(stream)


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
@pytest.mark.parametrize("form", ["format=yuv420p", "format=yuv420p10le", "scale=160:240"])
def test_grey_and_colour_are_as_a_player_shows_them(tmp_path, degrees, form):
    source = ("-f", "lavfi", "-i", "testsrc2=d=0.1:s=320x240")
    stored = ffmpeg(*source, "-vf", form, "-crf", 10, tmp_path / "stored.mp4")
    path = tmp_path / "turned.mp4"
    with av.open(str(stored)) as given, av.open(str(path), "w") as made:
        stream = made.add_stream_from_template(given.streams.video[0])
        stream.set_display_rotation(degrees)
        for packet in (p for p in given.demux() if p.size):
            packet.stream = stream
            made.mux(packet)
    size = "240:320" if degrees % 180 else "320:240"
    shown = Image.open(ffmpeg("-i", path, "-vf", f"scale={size}", "-frames", 1, tmp_path / "a.png"))
    decoded, aspect = first_frame(path)
    frame, colour = videos.to_frame(decoded, 0, aspect), videos.to_colour(decoded, aspect)
    assert frame.image.size == decoded.width * decoded.height  # nothing is stretched yet
    assert np.abs(np.asarray(colour, int) - shown.convert("RGB")).mean() < 6
    assert np.abs(prepared(frame).image.astype(int) - shown.convert("L")).mean() < 6
    assert prepared(rotated(frame, 90)).image.shape == colour.size


@pytest.mark.parametrize("ratio", ["1/1000", "60000/1"])
def test_an_absurd_pixel_shape_is_ignored(tmp_path, ratio):
    source = ("-f", "lavfi", "-i", "testsrc2=d=0.1:s=320x240", "-vf", f"setsar={ratio}:max=65535")
    decoded, aspect = first_frame(ffmpeg(*source, tmp_path / "odd.mp4"))
    assert videos.to_colour(decoded, aspect).size == (320, 240)


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".flv"])
@pytest.mark.parametrize("rest", [b"", b"\0"], ids=["cut", "reserved"])
def test_half_a_clip_with_sound_is_still_refused(tmp_path, suffix, rest):
    sources = ("-f", "lavfi", "-i", "testsrc2=d=8:s=160x120", "-f", "lavfi", "-i", "sine=d=8")
    data = ffmpeg(*sources, "-movflags", "faststart", tmp_path / f"a{suffix}").read_bytes()
    half = len(data) // 2
    with pytest.raises(MediaError, match="truncated"):
        list(clips.read_file(io.BytesIO(data[:half] + rest * half), 10))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("open.mp4", ("-x264-params", "keyint=12:open-gop=1")),
        ("raw.h264", ("-g", 12)),
        ("refresh.ts", ("-x264-params", "keyint=12:intra-refresh=1")),
        ("hevc.mkv", ("-c:v", "libx265", "-x265-params", "keyint=12:log-level=none")),
        ("mpeg4.avi", ("-bf", 2)),
        ("vp9.webm", ("-g", 12, "-deadline", "realtime")),
    ],
)
def test_clips_that_take_the_memory_from_each_other_lose_no_frame(
    tmp_path, monkeypatch, name, options
):
    source = ("-f", "lavfi", "-i", "testsrc2=d=2:s=160x120:r=30")
    data = ffmpeg(*source, *options, tmp_path / name).read_bytes()

    def read():
        return ((f.seconds, f.image.tobytes()) for f in clips.read_file(io.BytesIO(data), 10))

    alone, opened, open_clip = list(read()), [], videos.open_clip
    monkeypatch.setattr(videos, "open_clip", lambda *given: opened.append(1) or open_clip(*given))
    for limit in ("FREE_BYTES", "SHARED_BYTES", "TURN_SECONDS"):
        monkeypatch.setattr(memory, limit, 0)
    monkeypatch.setattr(memory.Room, "prolong", lambda *_: None)
    assert list(zip(read(), read(), strict=True)) == [(each, each) for each in alone]
    assert len(opened) > len(alone) > 15

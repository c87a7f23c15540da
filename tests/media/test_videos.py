import io
import subprocess

import av
import numpy as np
import pytest

from fisherd.media import videos
from tests.harness import program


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
    assert len(list(videos.read_file(latin, max_fps=10))) == 10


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
        assert [frame.image.tobytes() for frame in videos.read_file(file, max_fps)] == wanted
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

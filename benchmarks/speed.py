"""Processor time through `fisherd identify`, decoding included, as ratios to peers in one run."""

import os
import resource
import subprocess
import time

import av
import cv2
import numpy as np

from benchmarks.bench import KINDS, bench, table
from benchmarks.households import photos_by_person
from tests.harness import FISHERD, faces
from tests.harness.daemon import fisherd


def cost(*arguments, cores=None):
    """Processor seconds and wall seconds of one command."""
    before, began = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    pin = (
        (lambda: os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores]))
        if cores
        else None
    )
    subprocess.run(
        [FISHERD, *map(str, arguments)], stdout=subprocess.DEVNULL, check=True, preexec_fn=pin
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (
        after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime,
        time.perf_counter() - began,
    )


def model(b, kind):
    if not (path := b.scratch / f"{kind}.npz").exists():
        fisherd("train", faces.enrol(b.folder()), "-o", path, "--features", kind)
    return path


def each_ms(b, kind, files, items):
    """Twice the work less once the work, which leaves out starting up."""
    command = ["identify", "--json", "--model", model(b, kind)]
    once, twice = (min(cost(*command, *files * n, cores=1)[0] for _ in range(2)) for n in (1, 2))
    return 1000 * (twice - once) / items


def room_video(b, size):
    """A still room as a camera sends it: sensor noise, about 0.1 bit for each pixel."""
    room, rng = (
        cv2.resize(cv2.imread(str(min((b.args.data / "no-faces").iterdir()))), size),
        np.random.default_rng(0),
    )
    noises = [rng.integers(0, 7, (size[1], size[0], 3), np.uint8) for _ in range(7)]
    with av.open(str(path := b.folder() / "room.mp4"), "w") as container:
        stream = container.add_stream(
            "libx264", 30, options={"preset": "veryfast", "bf": "0", "g": "60"}
        )
        stream.width, stream.height, stream.bit_rate = *size, 3 * size[0] * size[1]
        for number in range(300):
            container.mux(
                stream.encode(
                    av.VideoFrame.from_ndarray(cv2.add(room, noises[number % 7]), "bgr24")
                )
            )
        container.mux(stream.encode())
    return str(path)


def inputs(b):
    photos = [file for own in photos_by_person(b.args.data / "people/gt").values() for file in own]
    folder, rng = b.folder(), np.random.default_rng(0)
    large = cv2.resize(cv2.imread(photos[0]), (4000, 3000), interpolation=cv2.INTER_CUBIC)
    cv2.imwrite(
        str(folder / "large.jpg"), cv2.add(large, rng.integers(0, 6, large.shape, np.uint8))
    )
    portraits = [
        cv2.imread(own[0])[45:205, 45:205]
        for own in list(photos_by_person(b.args.data / "people/lfw").values())[:30]
    ]
    cv2.imwrite(
        str(folder / "crowd.jpg"),
        np.vstack([np.hstack(portraits[at : at + 6]) for at in range(0, 30, 6)]),
    )
    yield "640x480 photo, one face", photos, False
    yield (
        "video, a face in view",
        sorted(map(str, (b.args.data / "videos/signing").iterdir())) * 2,
        True,
    )
    yield "empty room, 480p", [room_video(b, (640, 480))] * 8, True
    yield "empty room, 1080p", [room_video(b, (1920, 1080))] * 2, True
    yield "12-megapixel photo", [str(folder / "large.jpg")] * 16, False
    yield "crowd of 30", [str(folder / "crowd.jpg")] * 32, False


def frame_count(path):
    with av.open(path) as container:
        return sum(packet.size > 0 for packet in container.demux(video=0))


def ratios(b):
    peers = ("A", "B", "Haar + Fisherfaces", "dlib")

    def rows():
        for name, files, video in inputs(b):
            theirs, ours = b.peers("speed", files=files, video=video), {}
            for kind in KINDS:
                some = files[: len(files) // 8] if kind == "sface" and not video else files
                ours[kind] = each_ms(
                    b, kind, some, sum(map(frame_count, some)) if video else len(some)
                )
            faster = [f"{theirs[peer] / ours['builtin']:.1f}x" for peer in peers]
            sface = f"{ours['sface']:.2f} ms, {theirs['A'] / ours['sface']:.1f}x A"
            yield [
                name,
                f"{ours['builtin']:.2f} ms",
                *faster,
                f"{ours['builtin'] / theirs['floor']:.2f}x",
                sface,
            ]

    table(
        [
            "work",
            "`builtin`",
            *(f"faster than {peer}" for peer in peers),
            "cost over the floor",
            "`sface`",
        ],
        rows(),
    )


def cores(b):
    photos = [file for own in photos_by_person(b.args.data / "people/gt").values() for file in own]
    folder = b.folder()
    for number in range(10_000):
        (folder / f"{number}.jpg").symlink_to(photos[number % len(photos)])
    one, two = (
        cost("identify", "--json", "--model", model(b, "builtin"), folder, cores=n)[1]
        for n in (1, 2)
    )
    table(
        ["10,000 photos", "one core", "two cores", "ratio"],
        [["`identify`", f"{one:.1f} s", f"{two:.1f} s", f"{one / two:.2f}x"]],
    )


if __name__ == "__main__":
    with bench(__doc__, {f.__name__: f for f in (ratios, cores)}) as (b, parts):
        for part in parts:
            part(b)

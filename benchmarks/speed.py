"""Processor time through `fisherd identify`, decoding included, as ratios to peers in one run."""

import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np

from benchmarks.bench import KINDS, run, table
from benchmarks.households import photos_by_person
from benchmarks.measure import CORES, cost, held_to
from benchmarks.video import SIGNERS
from tests.harness import program
from tests.harness.daemon import fisherd
from tests.harness.doorway import Doorway

ROUNDS = 3
OTHER_PEERS = ("Haar + Fisherfaces", "dlib")


class Work(NamedTuple):
    name: str
    files: list[str]
    people: Path | None  # who is enrolled, if anyone in the files is
    builtin: dict[str, float]  # targets: times faster than a peer; for the floor, times its cost
    sface: dict[str, float]

    @property
    def is_video(self):
        return not self.files[0].endswith(".jpg")


def each_ms(b, kind, work):
    """All the files less the first alone, which leaves out starting up."""
    files, command = work.files, ["identify", "--json", "--model", b.model(kind, work.people)]
    first, every = (cost(*command, *some, cores=CORES[:1]).processor for some in (files[:1], files))
    count = sum(map(frame_count, files[1:])) if work.is_video else len(files) - 1
    return 1000 * (every - first) / count


def room_video(b, size):
    """A still room as a camera sends it: sensor noise, about 0.1 bit for each pixel."""
    room = cv2.resize(cv2.imread(str(min((b.args.data / "no-faces").iterdir()))), size)
    rng = np.random.default_rng(0)
    noises = [rng.integers(0, 7, (size[1], size[0], 3), np.uint8) for _ in range(7)]
    with av.open(str(path := b.folder() / "room.mp4"), "w") as container:
        stream = container.add_stream(
            "libx264", 30, options={"preset": "veryfast", "bf": "0", "g": "60"}
        )
        codec = stream.codec_context
        codec.width, codec.height, codec.bit_rate = *size, 3 * size[0] * size[1]
        for number in range(300):
            container.mux(
                stream.encode(
                    av.VideoFrame.from_ndarray(cv2.add(room, noises[number % 7]), "bgr24")
                )
            )
        container.mux(stream.encode())
    return str(path)


def as_a_camera_sends(b, clip):
    """Without B-frames, so that every frame must be decoded."""
    command = [program("ffmpeg"), "-v", "error", "-i", clip, "-an", "-c:v", "libx264", "-bf", "0"]
    subprocess.run([*command, "-crf", "18", path := str(b.folder() / "clip.mkv")], check=True)
    return path


def signers(b):
    """Each is enrolled from their first clip. Returns the people folder, and their other clips."""
    people, clips = b.folder(), {Path(clip).stem: clip for clip in b.clips()}
    for number, own in enumerate(SIGNERS, 1):
        first = clips.pop(own.split()[0])
        fisherd("enroll", f"signer {number}", first, "--people", people, "--state", b.folder())
    return people, list(clips.values())


def photo_works(b):
    everyone, people = list(photos_by_person(b.args.data / "people/gt").items()), b.folder()
    for name, own in everyone[:5]:
        (people / name).mkdir()
        for file in own[:5]:
            shutil.copy(file, people / name)
    members = [file for _, own in everyone[:5] for file in own[5:]]
    strangers = [file for _, own in everyone[5:] for file in own]
    yield Work("a 640x480 photo of a member", members * 8, people, {"A": 9, "B": 2}, {"A": 1.7})
    yield Work("the same, of a stranger", strangers, people, {"A": 9, "B": 2}, {"A": 3})

    lfw = list(photos_by_person(b.args.data / "people/lfw").items())
    regulars = [(name, own) for name, own in lfw if len(own) > 5][:5]
    shown, guests = regulars + [each for each in lfw if each not in regulars][:25], b.folder()
    for name, own in regulars:
        (guests / name).mkdir()
        for file in own[1:6]:
            shutil.copy(file, guests / name)
    portraits = [cv2.imread(own[0])[45:205, 45:205] for _, own in shown]
    rows = [np.hstack(portraits[at : at + 6]) for at in range(0, 30, 6)]
    cv2.imwrite(crowd := str(b.folder() / "crowd.jpg"), np.vstack(rows))
    yield Work("a photo of 30 people, 5 enrolled", [crowd] * 32, guests, {"A": 12}, {"A": 2})

    large = cv2.resize(cv2.imread(members[0]), (4000, 3000), interpolation=cv2.INTER_CUBIC)
    noise = np.random.default_rng(0).integers(0, 6, large.shape, np.uint8)
    cv2.imwrite(path := str(b.folder() / "large.jpg"), cv2.add(large, noise))
    yield Work("a 12-megapixel photo of a member", [path] * 32, people, {"A": 10}, {})


def video_works(b):
    people, clips = signers(b)
    live = [as_a_camera_sends(b, clip) for clip in clips]
    targets = {"A": 20, "B": 5}, {"A": 15}
    yield Work("a member in view, no B-frames", live * 5, people, *targets)
    yield Work("a stranger in view, no B-frames", live * 5, None, *targets)
    yield Work("a member in view, with B-frames", clips * 5, people, *targets)
    door = Doorway(b.args.data / "doorway")
    members = door.enrol(b.folder(), door.halves[0])
    yield Work("the crowd at the door", [str(door.clip)] * 3, members, {"A": 25}, {"A": 15})
    for size, count in (((640, 480), 12), ((1920, 1080), 3)):
        room = [room_video(b, size)] * count
        yield Work(f"an empty room, {size[1]}p", room, None, {"floor": 1.15}, {})


def frame_count(path):
    with av.open(path) as container:
        return sum(packet.size > 0 for packet in container.demux(video=0))


def best_ms(b, work, peers, kinds):
    """Everyone's best of a few turns, since other work on the machine only ever adds time."""
    rounds = [
        b.peers("speed", files=work.files, video=work.is_video, peers=peers)
        | {kind: each_ms(b, kind, work) for kind in kinds}
        for _ in range(ROUNDS)
    ]
    return {name: min(each[name] for each in rounds) for name in rounds[0]}


def ratio(ms, kind, peer, least=0):
    """On video, with the ratio to the peer at 10 frames a second in brackets."""
    text = held_to("{:.1f}x", ms[peer] / ms[kind], least=least)
    return f"{text} ({ms[slow] / ms[kind]:.1f}x)" if (slow := f"{peer} at 10") in ms else text


def print_ratios(b, works):
    def row(work):
        ms, cells = best_ms(b, work, ("A", "B"), KINDS), [work.name]
        for kind in KINDS:
            targets = getattr(work, kind)
            cells += [f"{ms[kind]:.2f} ms", *(ratio(ms, kind, p, targets.get(p, 0)) for p in "AB")]
        most = work.builtin.get("floor", float("inf"))
        return [*cells, held_to("{:.2f}x", ms["builtin"] / ms["floor"], most=most)]

    header = [name for kind in KINDS for name in (f"`{kind}`", "A", "B")]
    table(["work", *header, "`builtin` over the floor"], map(row, works))


def photos(b):
    print_ratios(b, photo_works(b))


def video(b):
    print_ratios(b, video_works(b))


def others(b):
    def row(work):
        ms = best_ms(b, work, OTHER_PEERS, ["builtin"])
        return [work.name, *(ratio(ms, "builtin", peer) for peer in OTHER_PEERS)]

    table(["`builtin` on", *OTHER_PEERS], map(row, (next(photo_works(b)), next(video_works(b)))))


if __name__ == "__main__":
    run(__doc__, photos, video, others)

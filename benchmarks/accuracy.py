"""How many are named, how many wrongly, and who is called a stranger, at the default settings."""

import csv
import random
import shutil
from collections import Counter
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from benchmarks.bench import KINDS, run, table
from benchmarks.face_sets import face_sets
from benchmarks.households import Answer, Chain, Household, Photos, Tally, draw
from fisherd.domain import Box
from fisherd.media import pictures
from fisherd.vision.detect import Detector
from tests.harness.daemon import fisherd, json_lines
from training.sets import entries, group_of

GROUP_PHOTOS = 300
PROMISED = 0.001
PEERS_HOUSEHOLDS = 12
chain = cache(lambda kind, folder: Chain(kind, [folder]))


def sets_of(b):
    return face_sets(b.args.data, b.args.more_data, b.scratch)


def scored(b, kind, households):
    return Tally(households, map(chain(kind, b.weights[0]).answers, households))


def in_full(tally):
    shares = (tally.named, tally.wrong, tally.false_alarms, tally.flagged_if_seen_well)
    return "{:.1f} / {:.2f} / {:.1f} / {:.0f}".format(*(100 * share for share in shares))


def check_against_the_command(b, kind, household):
    """The tables share each photo's work between households. The command must agree with them."""
    folder, (enrolled, probes) = b.folder(), household
    probes = probes[:: max(1, len(probes) // 100)]
    for person, file in enrolled:
        (folder / "people" / person).mkdir(parents=True, exist_ok=True)
        shutil.copy(file, folder / "people" / person)
    fisherd("train", folder / "people", "-o", folder / "model", "--features", kind)
    events = json_lines("identify", "--model", folder / "model", *(file for _, file in probes))
    answers = chain(kind, b.weights[0]).answers(Household(enrolled, probes))
    ours = [
        (file, face.verdict, face.closest if face.verdict == "known" else None)
        for (_, file), faces in zip(probes, answers, strict=True)
        for face in faces
    ]
    theirs = [(e["file"], e["verdict"], e["name"]) for e in events if e["type"] == "identity"]
    assert Counter(ours) == Counter(theirs)


def headline(b):
    """Named / wrong / false alarms / well seen strangers flagged, in percent."""

    def rows():
        for name, drawer in sets_of(b).items():
            for kind in KINDS:
                check_against_the_command(b, kind, drawer(5)[0])
            yield [name, *(in_full(scored(b, k, drawer(size))) for k in KINDS for size in (5, 1))]

    table(["set", *(f"`{kind}`, {size}" for kind in KINDS for size in (5, 1))], rows())


def peers(b):
    """Members named, with each chain's threshold moved to the same rate of wrong names."""
    sets = {name: drawer(5)[:PEERS_HOUSEHOLDS] for name, drawer in sets_of(b).items()}
    tallies = {f"`{kind}`": [scored(b, kind, each) for each in sets.values()] for kind in KINDS}
    for peer, by_set in b.peers("accuracy", sets=list(sets.values())).items():
        tallies[peer] = [
            Tally(households, ([[Answer(*f) for f in faces] for faces in own] for own in answers))
            for households, answers in zip(sets.values(), by_set, strict=True)
        ]
    table(
        ["set", *tallies],
        (
            [name, *(f"{t[i].named_at(rate):.1%}" for t in tallies.values())]
            for i, name in enumerate(sets)
            for rate in [0.02 if name == "families" else PROMISED]
        ),
    )


def sizes(b):
    def rows():
        for name, size, each in (
            ("LFW", 2, 5),
            ("LFW", 100, 5),
            ("LFW", 60, 1),
            ("Georgia Tech", 15, 1),
        ):
            households = sets_of(b)[name](size, count=10, each=each)
            yield [name, f"{size} x {each}", *(in_full(scored(b, k, households)) for k in KINDS)]

    table(["set", "people x photos", *(f"`{kind}`" for kind in KINDS)], rows())


def _masked(grey, face):
    eyes, mouth = face.landmarks[:2].mean(), face.landmarks[3:].mean()
    centre, size = eyes + 1.1 * (mouth - eyes), face.box.size
    return cv2.ellipse(
        grey.copy(),
        (int(centre.real), int(centre.imag)),
        (int(0.42 * size), int(0.26 * size)),
        0,
        0,
        360,
        205,
        -1,
    )


SPOILS = {
    "defocus": lambda grey, face: cv2.GaussianBlur(
        grey, (0, 0), face.box.size * random.uniform(0.015, 0.05)
    ),
    "motion blur": lambda grey, face: cv2.blur(
        grey, (int(face.box.size * random.uniform(0.06, 0.22)) + 1, 1)
    ),
    "glare": lambda grey, face: cv2.multiply(grey, random.uniform(1.5, 3)),
    "mask": _masked,
    "night": lambda grey, face: (
        np.random.normal(grey * 0.2, random.uniform(2, 10)).clip(0, 255).astype(np.uint8)
    ),
}


def spoilt(b):
    """Strangers are spoilt in the same way as the enrolment, which is the worst case."""
    random.seed(0)
    np.random.seed(0)
    detector, folder = Detector(), b.folder()
    households = [
        (e, p[::4] if name == "LFW" else p[::2])
        for name in ("LFW", "Georgia Tech")
        for e, p in sets_of(b)[name](5, count=8)
    ]

    @cache
    def spoil(file, how):
        grey = pictures.read(Path(file)).image
        target, found = (
            f"{folder}/{how}{Path(file).parent.name}{Path(file).stem}.png",
            detector.detect(grey),
        )
        cv2.imwrite(target, SPOILS[how](grey, found[0]) if found else grey)
        return target

    def rows():
        for how in SPOILS:
            cases = [
                [
                    Household(
                        [
                            (p, spoil(f, how) if i % 5 < bad else f)
                            for i, (p, f) in enumerate(enrolled)
                        ],
                        [(p, spoil(f, how)) for p, f in probes],
                    )
                    for enrolled, probes in households
                ]
                for bad in (0, 1, 5)
            ]
            yield [how, *(scored(b, kind, case) for kind in KINDS for case in cases)]

    cases = ("at the door", "and 1 enrolled photo in 5", "and all enrolled")
    table(["spoilt by", *(f"`{kind}` {case}" for kind in KINDS for case in cases)], rows())


def groups(b):
    """The sets have no names, so photos that SFace takes for one person count as one."""
    if not b.args.pictures:
        return print("\nThe figures by group need --pictures.")
    files = {}
    for entry in (
        e for name in ("utk", "aaf") for e in entries(b.args.pictures, name) if e.split == "test"
    ):
        files.setdefault(group_of(entry), []).append(str(entry.path))
    files.pop(None, None)

    def rows():
        for group, own in sorted(files.items()):
            own = random.Random(0).sample(own, min(len(own), GROUP_PHOTOS))
            found = np.mean([bool(chain("builtin", b.weights[0]).faces(file)) for file in own])
            repeats = {later for _, later in b.peers("same_people", files=own)}
            households = draw({f: Photos([], [f]) for f in own if f not in repeats}, 5, 100, 1)
            yield [
                group,
                len(own),
                f"{found:.1%}",
                *(f"{scored(b, kind, households).wrong:.2%}" for kind in KINDS),
            ]

    return table(["group", "photos", "detected", *(f"`{kind}` wrong" for kind in KINDS)], rows())


def detection(b):
    truth = {}
    with (b.args.data / "scenes/boxes.tsv").open() as file:
        for row in csv.DictReader(file, delimiter="\t"):
            truth.setdefault(row.pop("file"), []).append(
                {key: int(value) for key, value in row.items()}
            )
    files = sorted((b.args.data / "scenes").glob("*.jpg")) + sorted(
        (b.args.data / "no-faces").glob("*.jpg")
    )

    def same(one, other, least):
        shared = one.shared_area(other)
        return shared / (one.size**2 + other.size**2 - shared) > least

    def row(name, detections):
        every, clear, false = [], [], {"scenes": 0, "no-faces": 0}
        for file, found in zip(files, detections, strict=True):
            faces = [(Box(*list(face.values())[:4]), face) for face in truth.get(file.name, [])]
            false[file.parent.name] += sum(
                not any(same(d, box, 0.2) for box, _ in faces) for d in found
            )
            for box, face in faces:
                if min(box.width, box.height) >= 40 and not face["invalid"]:
                    every.append(any(same(d, box, 0.4) for d in found))
                    clear += every[-1:] * (
                        not (face["occlusion"] or face["pose"] or face["blur"] == 2)
                    )
        return [
            name,
            *(f"{np.mean(hits):.1%} of {len(hits)}" for hits in (clear, every)),
            *false.values(),
        ]

    detector, yunet = Detector(), b.peers("detections", files=files)
    rows = [
        row(
            "fisherd",
            ([face.box for face in detector.detect(pictures.read(f).image)] for f in files),
        )
    ]
    rows += [
        row(f"YuNet at {least}", ([Box(*d[:4]) for d in found if d[4] >= least] for found in yunet))
        for least in (0.6, 0.7, 0.8, 0.9)
    ]
    table(
        [
            "detector",
            "clear faces of 40 pixels and more",
            "all such faces",
            "false in scenes",
            "false in rooms",
        ],
        rows,
    )


if __name__ == "__main__":
    run(__doc__, headline, peers, sizes, spoilt, groups, detection)

"""Verdicts on real clips, and how quickly a live camera gives them."""

import statistics
import time
from collections import Counter

import cv2

from benchmarks.bench import KINDS, run, table
from benchmarks.households import photos_by_person
from fisherd import protocol
from tests.harness import faces
from tests.harness.daemon import Daemon, json_lines
from tests.harness.doorway import Doorway
from tests.harness.servers import Mjpeg

# Which clips show one person; model-labelled.
SIGNERS = ("bird please", "brother help student yes", "learn walk", "night sister")


def clips(b):
    """Each signer is enrolled from their first clip. All the other clips are of strangers."""
    videos = sorted(path for path in (b.args.data / "videos").rglob("*.*") if path.is_file())
    signer_of = {clip: f"signer {n}" for n, own in enumerate(SIGNERS, 1) for clip in own.split()}
    verdicts = {}
    for kind in KINDS:
        with Daemon(b.folder(), f'[recognition]\nfeatures = "{kind}"') as daemon:
            firsts = [video for video in videos for own in SIGNERS if video.stem == own.split()[0]]
            for video in firsts:
                daemon.cli("enroll", signer_of[video.stem], video)
            for video in (video for video in videos if video not in firsts):
                events = json_lines("identify", "--config", daemon.config, video)
                tracks = {}
                for event in (e for e in events if e["type"] == "identity"):
                    tracks.setdefault(event["track"], []).append(
                        event["name"] or event["reason"] or "stranger"
                    )
                counts = Counter(" then ".join(said) for said in tracks.values())
                verdicts.setdefault(video, [signer_of.get(video.stem, "nobody enrolled")]).append(
                    ", ".join(f"{n} {said}" for said, n in counts.items()) or "none"
                )
    table(
        ["clip", "shows", *(f"`{kind}`" for kind in KINDS)],
        ([video.relative_to(b.args.data / "videos"), *row] for video, row in verdicts.items()),
    )


def doorway(b):
    """Half of the people are enrolled, and then the other half."""
    door = Doorway(b.args.data / "doorway")

    def row(kind):
        seen = door.outcome(door.play(b.folder(), members, kind) for members in door.halves)
        return [
            f"`{kind}`",
            f"{seen.named} of {seen.members}",
            seen.wrong,
            seen.false_alarms,
            f"{seen.flagged} of {seen.strangers}",
            f"{seen.events / (seen.members + seen.strangers):.2f}",
            seen.other_events,
        ]

    header = ["members named", "wrong names", "false alarms", "strangers flagged"]
    table(["features", *header, "events a person", "other events"], map(row, KINDS))


def delay(b):
    everyone = dict(list(photos_by_person(b.args.data / "people/gt").items())[:5])
    visitors = [
        (name, cv2.imread(file, cv2.IMREAD_GRAYSCALE))
        for name, own in everyone.items()
        for file in own[7:11]
    ]
    rows = []
    for kind in KINDS:
        showing, appeared = [faces.scene()], []

        def picture(number, showing=showing, appeared=appeared):
            appeared += [time.time()] * (not appeared)
            return cv2.add(showing[0], faces.scene(seed=number) - faces.scene())

        with (
            Mjpeg(picture) as camera,
            Daemon(
                b.folder(),
                f'[recognition]\nfeatures = "{kind}"\n[sources.door]\ninput = "{camera.url}"',
            ) as daemon,
        ):
            for name, own in everyone.items():
                daemon.cli("enroll", name, *own[:5])
            daemon.start()
            waits = []
            for name, visitor in visitors:
                showing[0] = visitor
                appeared.clear()
                time.sleep(0.8)
                showing[0] = faces.scene()
                daemon.wait("left")
                named = [
                    e
                    for e in daemon.of("identity", name=name)
                    if protocol.seconds_of(e["time"]) > appeared[0]
                ]
                waits.append(
                    protocol.seconds_of(named[0]["time"]) - appeared[0] if named else float("inf")
                )
            count = daemon.metric("latency_seconds_count", source="door")
            quick = daemon.metric("latency_seconds_bucket", source="door", le="0.03") / count
            rows.append(
                [
                    f"`{kind}`",
                    f"{sum(w < 9 for w in waits)} of {len(waits)}",
                    f"{1000 * statistics.median(waits):.0f} ms",
                    f"{quick:.1%} of {count:.0f}",
                ]
            )
    table(
        [
            "features",
            "visits named",
            "from appearing to `known`, median",
            "frames done within 30 ms",
        ],
        rows,
    )


if __name__ == "__main__":
    run(__doc__, clips, doorway, delay)

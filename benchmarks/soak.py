"""Cameras, folder bursts, reloads, enrolment, a slow subscriber and kill -9, all together."""

import argparse
import random
import signal
import statistics
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path

import cv2

from benchmarks.bench import table
from benchmarks.measure import held_to, missed, vitals, workers_of
from fisherd import protocol
from fisherd.client import Client, Gap
from tests.harness import eventually, faces
from tests.harness.daemon import Daemon
from tests.harness.servers import Rtsp

PARTS, PARTS_WITH_KILLS = 6, 2  # flatness is judged on the rest, which one process serves
FEEDS = ("Ann", "Bea", "Cy", 35)
ACTIONS = {"burst": 5, "flood": 1, "reload": 5, "enrol": 5, "reconnect": 5, "rest": 10}


class SlowSubscriber(threading.Thread):
    def __init__(self, endpoint):
        super().__init__(daemon=True)
        self.endpoint, self.seqs, self.gaps, self.hurry = endpoint, [], 0, False

    def run(self):
        for message in Client(self.endpoint, since=0):
            self.gaps += isinstance(message, Gap)
            if hasattr(message, "seq"):
                self.seqs.append(message.seq)
            if len(self.seqs) % 500 == 1 and not self.hurry:
                time.sleep(15)


class Strain:
    """Each action is a method."""

    def __init__(self, daemon, server, clips, rng):
        self.daemon, self.server, self.clips, self.rng = daemon, server, clips, rng
        self.done, self.files = Counter(), 0
        scene = faces.scene([(faces.face("Dov", 7), 99, 99)])
        self._picture = cv2.imencode(".jpg", scene)[1].tobytes()

    def do(self, action):
        self.done[action] += 1
        getattr(self, action)()

    def burst(self, least=20, most=200):
        for _ in range(self.rng.randrange(least, most)):
            (self.daemon.inbox / f"{self.files}.jpg").write_bytes(self._picture)
            self.files += 1

    def flood(self):
        self.burst(1500, 3000)

    def reload(self):
        self.daemon.process.send_signal(signal.SIGHUP)

    def enrol(self):
        if (self.daemon.people / "Guest").exists():
            self.daemon.cli("forget", "Guest", "--yes")
        else:
            self.daemon.cli("enroll", "Guest", *(faces.photo(40, n) for n in range(1, 6)))

    def reconnect(self):
        number = self.rng.randrange(len(self.clips))
        self.server.feed(self.clips[number], f"feed{number}")

    def rest(self):
        pass

    def kill(self):
        self.burst()
        self.daemon.kill()
        self.daemon.start()


def is_wrong(event):
    camera = event["source"].removeprefix("cam")
    return event["name"] != (FEEDS[int(camera) % len(FEEDS)] if event["track"] else "Dov")


def run_part(strain, seconds, *, with_kills):
    """Medians of the daemon's vitals, and what it published meanwhile."""
    daemon, rng, end, samples = strain.daemon, strain.rng, time.monotonic() + seconds, []
    while time.monotonic() < end or not samples:
        kills = with_kills and (not samples or rng.random() < 0.05)
        strain.do("kill" if kills else rng.choices(list(ACTIONS), ACTIONS.values())[0])
        time.sleep(min(8, seconds / 5))
        daemon.pump()
        samples.append(vitals(daemon))
    named = daemon.of("identity", verdict="known")
    daemon.events.clear()
    daemon.skip()
    row = {key: statistics.median(sample[key] for sample in samples) for key in samples[0]}
    row["delays"] = sorted(
        1000 * (protocol.seconds_of(event["time"]) - protocol.seconds_of(event["captured_at"]))
        for event in named
        if event["track"]
    )
    return row | {
        "wrong": sum(map(is_wrong, named)),
        "dropped": daemon.metric("source_frames_dropped_total"),
        "frames": daemon.metric("source_frames_total"),
    }


def settle_accounts(strain, slow, rows):
    """Each of these should be 0."""
    daemon = strain.daemon
    eventually(lambda: not any(daemon.inbox.iterdir()), 120)
    daemon.skip()
    slow.hurry, last = True, daemon.wait("heartbeat")["seq"]
    eventually(lambda: slow.seqs and slow.seqs[-1] >= last, 120)
    time.sleep(5)
    left_over = len(workers_of(daemon))
    daemon.stop()
    files = [event["file"] for event in daemon.journalled("file")]
    out_of_turn = sum(seq != n for n, seq in enumerate(slow.seqs, 1))
    return {
        "files lost": strain.files - len(set(files)),
        "files doubled": len(files) - len(set(files)),
        "wrong names": sum(row["wrong"] for row in rows),
        "cameras silent at the end": int(not any(row["delays"] for row in rows[-2:])),
        "events that the subscriber missed or got twice": slow.gaps + out_of_turn,
        "child processes left over": left_over,
        "tracebacks": daemon.log.read_text().count("Traceback"),
    }


def soak(root, seconds, cameras, seed=0):
    """Returns a row for each part of the run, the `Strain`, and the accounts at its end."""
    visits = (faces.visit(who, 5, before=1, after=2) for who in FEEDS)
    clips = [faces.write_video(root / f"{n}.mp4", frames) for n, frames in enumerate(visits)]
    with Rtsp(root).start() as server:
        for number, clip in enumerate(clips):
            server.feed(clip, f"feed{number}")
        urls = (server.url(f"feed{n % len(FEEDS)}") for n in range(cameras))
        toml = "".join(f'[sources.cam{n}]\ninput = "{url}"\n' for n, url in enumerate(urls))
        with Daemon(root / "daemon", 'finished = "delete"\n' + toml) as daemon:
            faces.enrol(daemon.people)
            daemon.start()
            strain = Strain(daemon, server, clips, random.Random(seed))
            slow, rows = SlowSubscriber(daemon.endpoint), []
            slow.start()
            for part in range(PARTS):
                rows.append(run_part(strain, seconds / PARTS, with_kills=part < PARTS_WITH_KILLS))
            return rows, strain, settle_accounts(strain, slow, rows)


def cells(row, first):
    """Held to `first`, the first part that had no kills."""
    delays = row["delays"] or [float("inf")]
    return [
        held_to("{:.0f} MB", row["MB"], most=1.1 * first["MB"]),
        held_to("{:.0f}", row["threads"], most=first["threads"] + 3),
        held_to("{:.0f}", row["handles"], most=first["handles"] + 10),
        len(row["delays"]),
        f"{statistics.median(delays):.0f} ms",
        held_to("{:.0f} ms", delays[int(0.99 * len(delays))], most=30),
        f"{row['dropped']:,.0f} of {row['frames']:,.0f}",
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--cameras", type=int, default=16)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as root:
        rows, strain, accounts = soak(Path(root), 60 * args.minutes, args.cameras, args.seed)
    header = ["minutes", "memory", "threads", "file handles", "names given", "delay, median"]
    each, first = args.minutes / PARTS, rows[PARTS_WITH_KILLS]
    table(
        [*header, "delay, 99%", "frames dropped"],
        ([f"{n * each:.3g} to {(n + 1) * each:.3g}", *cells(r, first)] for n, r in enumerate(rows)),
    )
    print(f"\n{strain.files:,} files.", ", ".join(f"{k}: {n}" for k, n in strain.done.items()))
    print(", ".join(held_to("{} " + name, count, most=0) for name, count in accounts.items()))
    raise SystemExit(bool(missed))


if __name__ == "__main__":
    main()

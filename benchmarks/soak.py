"""Cameras, folder bursts, reloads, enrolment, a slow subscriber and kill -9, all together."""

import argparse
import os
import random
import signal
import sqlite3
import statistics
import tempfile
import threading
import time
from contextlib import closing
from pathlib import Path

import cv2

from fisherd import protocol
from fisherd.client import Client, Gap
from tests.harness import eventually, faces
from tests.harness.daemon import Daemon
from tests.harness.servers import Rtsp

PARTS = 6  # the kills come in the first two; flatness is judged on the rest
FEEDS = ("Ann", "Bea", "Cy", 35)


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


def vitals(daemon):
    pid = daemon.process.pid
    status = dict(
        line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines()
    )
    files = len(os.listdir(f"/proc/{pid}/fd"))
    return {
        "MB": int(status["VmRSS"].split()[0]) / 1024,
        "threads": int(status["Threads"]),
        "handles": files,
    }


def delays_ms(events):
    seconds = protocol.seconds_of
    live = [e for e in events if e["type"] == "identity" and e["verdict"] == "known" and e["track"]]
    return sorted(1000 * (seconds(e["time"]) - seconds(e["captured_at"])) for e in live)


def soak(root, seconds, cameras, seed=0):
    """Returns a row of vitals for each part of the run, and the accounts at its end."""
    rng, written = random.Random(seed), 0
    picture = cv2.imencode(".jpg", faces.scene([(faces.face("Dov", 7), 99, 99)]))[1].tobytes()
    clips = [
        faces.write_video(root / f"{who}.mp4", faces.visit(who, 5, before=1, after=2))
        for who in FEEDS
    ]
    with Rtsp(root).start() as server:
        for number, clip in enumerate(clips):
            server.feed(clip, f"feed{number}")
        toml = 'finished = "delete"\n' + "".join(
            f'[sources.cam{n}]\ninput = "{server.url(f"feed{n % len(FEEDS)}")}"\n'
            for n in range(cameras)
        )
        with Daemon(root / "daemon", toml) as daemon:
            faces.enrol(daemon.people)
            daemon.start()
            slow, rows, wrong = SlowSubscriber(daemon.endpoint), [], 0
            slow.start()
            for part in range(PARTS):
                end, samples = time.monotonic() + seconds / PARTS, []
                while time.monotonic() < end or not samples:
                    action = rng.choice(["burst", "reload", "enrol", "reconnect", "rest", "rest"])
                    for _ in range(
                        rng.randrange(20, 200) if action == "burst" or not samples else 0
                    ):
                        (daemon.inbox / f"{written}.jpg").write_bytes(picture)
                        written += 1
                    if part < 2 and (not samples or rng.random() < 0.05):
                        daemon.kill()
                        daemon.start()
                    elif action == "reload":
                        daemon.process.send_signal(signal.SIGHUP)
                    elif action == "enrol" and (daemon.people / "Guest").exists():
                        daemon.cli("forget", "Guest", "--yes")
                    elif action == "enrol":
                        daemon.cli("enroll", "Guest", *(faces.photo(40, n) for n in range(1, 6)))
                    elif action == "reconnect":
                        number = rng.randrange(len(clips))
                        server.feed(clips[number], f"feed{number}")
                    time.sleep(min(8, seconds / 30))
                    daemon.pump()
                    samples.append(vitals(daemon))
                delays = delays_ms(daemon.events)
                for event in daemon.of("identity", verdict="known"):
                    camera = event["source"].removeprefix("cam")
                    wrong += event["name"] != (
                        FEEDS[int(camera) % len(FEEDS)] if event["track"] else "Dov"
                    )
                row = {key: statistics.median(s[key] for s in samples) for key in samples[0]}
                row["names"] = len(delays)
                if delays:
                    row["delay ms"] = statistics.median(delays)
                    row["99% ms"] = delays[int(0.99 * len(delays))]
                frames = daemon.metric("latency_seconds_count", source="cam0")
                quick = daemon.metric("latency_seconds_bucket", source="cam0", le="0.03")
                row["late in 1,000"] = 1000 * (frames - quick) / max(frames, 1)
                row["CPU s"] = daemon.metric("process_cpu_seconds_total")
                row["dropped"] = daemon.metric("source_frames_dropped_total")
                row["frames"] = daemon.metric("source_frames_total")
                rows.append(row)
                print(part + 1, {key: round(value) for key, value in row.items()}, flush=True)
                daemon.events.clear()
                daemon.skip()
            eventually(lambda: not any(daemon.inbox.iterdir()), 120)
            slow.hurry, last = True, daemon.wait("heartbeat")["seq"]
            eventually(lambda: slow.seqs and slow.seqs[-1] >= last, 120)
            daemon.stop()
            with closing(sqlite3.connect(daemon.state / "journal.db")) as journal:
                files = [
                    protocol.decode(body).file
                    for (body,) in journal.execute("SELECT body FROM events WHERE type = 'file'")
                ]
            return rows, {
                "files": written,
                "lost": written - len(set(files)),
                "doubled": len(files) - len(set(files)),
                "wrong names": wrong,
                "late parts with no name": not any(row["names"] for row in rows[-2:]),
                "subscriber's faults": slow.gaps
                + sum(seq != n for n, seq in enumerate(slow.seqs, 1)),
                "tracebacks": daemon.log.read_text().count("Traceback"),
            }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--cameras", type=int, default=16)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as root:
        _, accounts = soak(Path(root), 60 * args.minutes, args.cameras)
    print(accounts)
    raise SystemExit(any(count for name, count in accounts.items() if name != "files"))


if __name__ == "__main__":
    main()

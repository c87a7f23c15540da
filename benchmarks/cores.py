"""What a second core gives a folder of photos, and how many cameras one core carries."""

import os
import shutil
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.bench import KINDS, run, table
from benchmarks.measure import CORES, cost, held_to, percent_of_a_core, pinned_to, timed, vitals
from benchmarks.speed import signers
from tests.harness.daemon import Daemon
from tests.harness.servers import Rtsp

PHOTOS, ROUNDS = 10_000, 5
CAMERAS, MOST_MB = {"builtin": 20, "sface": 14}, {"builtin": 200, "sface": 300}  # the targets
ONE, TWO = CORES[:1], CORES[:2]


def idle_seconds(cores):
    rows = {line.split()[0]: line.split() for line in Path("/proc/stat").read_text().splitlines()}
    ticks = sum(int(rows[f"cpu{core}"][4]) + int(rows[f"cpu{core}"][5]) for core in cores)
    return ticks / os.sysconf("SC_CLK_TCK")


def folder(b):
    """Start-up counts. One core and two take turns, since a shared machine's speed drifts."""
    photos, inbox, model = b.photos(), b.folder(), b.model("builtin")
    for number in range(PHOTOS):
        shutil.copyfile(photos[number % len(photos)], inbox / f"{number}.jpg")
    os.sync()

    def identify(cores):
        return cost("identify", "--json", "--model", model, inbox, cores=cores).wall

    def watch(cores):
        toml = f'[sources.photos]\ninput = "{inbox}"'
        with Daemon(b.folder(), toml, "--model", model, inbox=False) as daemon:
            began = time.perf_counter()
            daemon.start(**pinned_to(cores)).close()
            while (done := daemon.metric("source_frames_total")) < PHOTOS:
                time.sleep(max(0.02, (PHOTOS - done) / 3000))
            return time.perf_counter() - began

    def apart(cores):
        """Two commands that share nothing show what the machine itself allows."""
        with ThreadPoolExecutor() as pool:
            return timed(list, pool.map(identify, [[core] for core in cores])) / len(cores)

    def row(name, work, least=0):
        rounds = []
        for _ in range(ROUNDS):
            one, idle = work(ONE), idle_seconds(TWO)
            two = work(TWO)
            busy = 2 - (idle_seconds(TWO) - idle) / two / (2 if work is apart else 1)
            rounds.append((one, two, busy, one / two))
        one, two, busy, ratio = map(statistics.median, zip(*rounds, strict=True))
        spread = " to ".join(f"{pick(r[3] for r in rounds):.2f}" for pick in (min, max))
        ratio = held_to("{:.2f}x", ratio, least=least)
        return [name, f"{one:.1f} s", f"{two:.1f} s", f"{busy:.2f}", ratio, spread]

    ways = [("`identify`", identify, 1.8), ("a watched folder", watch)]
    ways += [("the machine's limit: a separate `identify` on each core", apart)]
    header = [f"{PHOTOS:,} photos", "one core", "two cores", "cores busy", "ratio", "its range"]
    table(header, (row(*way) for way in ways))


def cameras(b):
    """The daemon has one core, and the server another. Every camera always has a member in view."""
    people, clips = signers(b)

    def row(server, kind, count):
        toml = "".join(f'[sources.cam{n}]\ninput = "{server.url()}"\n' for n in range(count))
        with Daemon(b.folder(), toml, "--model", b.model(kind, people), inbox=False) as daemon:

            def counts():
                return [daemon.metric(f"source_frames{kind}_total") for kind in ("", "_dropped")]

            daemon.start(**pinned_to(ONE))
            time.sleep(10)
            before, share = counts(), percent_of_a_core(daemon, 20)
            read, dropped = (a - b for a, b in zip(counts(), before, strict=True))
            assert len({e["source"] for e in daemon.of("identity", verdict="known")}) == count
            most_mb = MOST_MB[kind] if count == 1 else float("inf")
            return [
                f"`{kind}`",
                count,
                f"{share:.0f}%",
                held_to("{:.0f} MB", vitals(daemon)["MB"], most=most_mb),
                f"{read / 20 / count:.1f}",
                held_to("{:.1%}", dropped / read, most=0.01 if count <= CAMERAS[kind] else 1),
            ]

    os.sched_setaffinity(0, CORES[1:])
    with Rtsp(b.folder()).start() as server:
        server.feed(clips[0])
        header = ["cameras", "of the core", "memory", "frames a second from each", "dropped"]
        counts = ((kind, count) for kind in KINDS for count in (1, CAMERAS[kind], 24))
        table(["features", *header], (row(server, *each) for each in counts))
    os.sched_setaffinity(0, CORES)


if __name__ == "__main__":
    run(__doc__, folder, cameras)

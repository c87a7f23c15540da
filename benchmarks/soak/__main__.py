"""Cameras, files, HTTP callers, kept pictures, renames, changing sources and kill -9, together.

python -m benchmarks.soak --minutes 60
"""

import argparse
import shutil
import statistics
import tempfile
from pathlib import Path

from benchmarks.bench import table
from benchmarks.measure import held_to, missed
from benchmarks.soak.run import PARTS, PARTS_WITH_KILLS, soak

HEADER = ["minutes", "memory", "threads", "file handles", "names given", "delay, median"]
HEADER += ["delay, 99%", "identify", "page", "pictures kept", "frames dropped"]


def median(times):
    return statistics.median(times or [float("inf")])


def cells(row, first):
    """Held to `first`, the first part that had no kills."""

    def flat(key):
        return held_to("{:.0f} ms", median(row[key]), most=2 * median(first[key]) + 5)

    delays = sorted(row["delays"]) or [float("inf")]
    return [
        held_to("{:.0f} MB", row["MB"], most=1.1 * first["MB"]),
        held_to("{:.0f}", row["threads"], most=first["threads"] + 3),
        held_to("{:.0f}", row["handles"], most=first["handles"] + 10),
        held_to("{}", len(row["delays"]), least=max(1, len(first["delays"]) // 2)),
        flat("delays"),
        held_to("{:.0f} ms", delays[int(0.99 * len(delays))], most=30),
        flat("identify"),
        flat("page"),
        held_to("{:,}", row["pictures"], least=1),
        f"{row['dropped']:,.0f} of {row['frames']:,.0f}",
    ]


def lines(parts, minutes_each):
    for number, row in enumerate(parts):
        if number <= PARTS_WITH_KILLS:
            first = row
        span = f"{number * minutes_each:.3g} to {(number + 1) * minutes_each:.3g}"
        yield [span, *cells(row, first)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--cameras", type=int, default=16, help="3 or more")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    if args.cameras < 3:
        parser.error("--cameras must be 3 or more, since two of them keep changing")
    root = Path(tempfile.mkdtemp(prefix="fisherd-soak-"))
    print(f"The daemon's log and journal are in {root}. They stay if a target is missed.")
    with soak(root, 60 * args.minutes, args.cameras, args.seed) as running:
        table(HEADER, lines(running.parts(), args.minutes / PARTS))
        done = ", ".join(f"{what}: {n:,}" for what, n in sorted(running.strain.done.items()))
        print(f"\nfiles: {running.strain.files:,}, {done.replace('_', ' ')}\n", flush=True)
        for name, count in running.settle_accounts().items():
            print(f"{name}:", held_to("{}", count, most=0))
    if missed:
        raise SystemExit(f"\nTargets missed: {len(missed)}")
    shutil.rmtree(root)


main()

"""Timing commands and daemons, and holding the results to their targets."""

import os
import resource
import statistics
import subprocess
import time
from pathlib import Path
from typing import NamedTuple

from tests.harness import FISHERD

CORES = sorted(os.sched_getaffinity(0))
missed = []


def held_to(text, value, *, least=float("-inf"), most=float("inf")):
    """`text` with the value in it, marked if it misses its target."""
    if least <= value <= most:
        return text.format(value)
    missed.append(
        f"**{text.format(value)} (target {text.format(least if value < least else most)})**"
    )
    return missed[-1]


class Cost(NamedTuple):
    processor: float
    wall: float


def pinned_to(cores):
    return {"preexec_fn": lambda: os.sched_setaffinity(0, cores)}


def cost(*arguments, cores=CORES):
    """The seconds that one command takes."""
    before, began = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    command = [FISHERD, *map(str, arguments)]
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True, **pinned_to(cores))
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    used = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return Cost(used, time.perf_counter() - began)


def timed(work, *arguments, **options):
    began = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - began


def median_ms(count, work, *arguments, **options):
    return 1000 * statistics.median(timed(work, *arguments, **options) for _ in range(count))


def percent_of_a_core(daemon, seconds):
    def used():
        tasks = Path(f"/proc/{daemon.process.pid}/task").iterdir()
        return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks)

    before = used()
    time.sleep(seconds)
    return 100 * (used() - before) / 1e9 / seconds


def vitals(daemon):
    process = Path(f"/proc/{daemon.process.pid}")
    status = dict(line.split(":", 1) for line in (process / "status").read_text().splitlines())
    return {
        "MB": int(status["VmRSS"].split()[0]) / 1024,
        "threads": int(status["Threads"]),
        "handles": len(os.listdir(process / "fd")),
    }


def workers_of(daemon):
    """Its child processes, but for the one that `multiprocessing` keeps to clean up after them."""
    lists = Path(f"/proc/{daemon.process.pid}/task").glob("*/children")
    children = [Path("/proc", pid) for each in lists for pid in each.read_text().split()]
    return [c for c in children if b"resource_tracker" not in (c / "cmdline").read_bytes()]

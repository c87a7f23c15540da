"""Searching an archive: what `--output` and Ray cost, memory, and what footage costs."""

import os
import resource
import shutil
import statistics
import subprocess
import sys
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, cycle, islice, starmap
from operator import sub, truediv
from pathlib import Path
from threading import Event

import av

from benchmarks.bench import run, table
from benchmarks.measure import CORES, Cost, cost, held_to
from tests.harness import FISHERD, program
from tests.harness.cluster import ADDRESS, Cluster
from tests.harness.daemon import fisherd

ROUNDS = int(os.environ.get("FISHERD_ROUNDS", 1))
YEAR_HOURS = 365 * 24
# A child's peak counts its parent's memory at the fork, so the parent has to be small.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_maxrss / 1024, used.ru_utime + used.ru_stime)
"""


def flat(number):
    return str(number)


def deep(number):
    """Two files to a folder, ten folders down, as a recorder's tree or a pile of old backups."""
    return "/".join(f"part {digit}" for digit in f"{number // 2:010}") + f"/IMG_{number}"


def archive_of(b, files, count, name_of=flat):
    """Each file is copied once, and the rest are links to the copies."""
    folder, originals = b.folder(), b.folder()
    copies = [shutil.copyfile(file, originals / str(n)) for n, file in enumerate(files)]
    for number in range(count):
        at = number % len(files)
        path = folder / (name_of(number) + Path(files[at]).suffix)
        path.parent.mkdir(parents=True, exist_ok=True)
        os.link(copies[at], path)
    return folder


def small_photos(b):
    return sorted((b.args.data / "people/orl").glob("*/*"))


def joined_clips(b, count):
    """A folder with one video, in which so many clips of a person follow one another."""
    clips, video = b.folder() / "clips.txt", b.folder() / "joined.mp4"
    clips.write_text("".join(f"file '{clip}'\n" for clip in islice(cycle(b.clips()), count)))
    join = ["-f", "concat", "-safe", "0", "-i", clips, "-an", "-c", "copy", video]
    subprocess.run([program("ffmpeg"), "-v", "error", *join], check=True)
    return video.parent


def output(b):
    """Processor time, with and without `--output`. The figures for each item leave out start-up."""
    identify = ["identify", "--model", b.model("builtin")]

    def seconds(archive):
        saving = [*identify, archive, "--output", b.folder()]
        runs = [*identify, archive, "--json"], saving, saving
        return [cost(*arguments).processor for arguments in runs]

    def row(name, count, archive):
        whole = seconds(archive)
        each = (1000 * max(0, more) / count for more in map(sub, whole, start_up))
        cells = (f"{s:.2f} s, {ms:.3f} ms" for s, ms in zip(whole, each, strict=True))
        return [f"{count:,} {name}", *cells]

    start_up = list(map(min, *(seconds(archive_of(b, small_photos(b), 1)) for _ in range(3))))
    inputs = (
        ("photos, 640x480", 1_000, archive_of(b, b.photos(), 1_000)),
        ("small photos", 1_000, archive_of(b, small_photos(b), 1_000)),
        ("small photos in a deep tree", 10_000, archive_of(b, small_photos(b), 10_000, deep)),
        ("clips in one video", 10, joined_clips(b, 10)),
        ("clips in one video", 100, joined_clips(b, 100)),
    )
    header = ["in all, and for each", "`--json`", "`--output`", "the same again, with nothing left"]
    first = ["start-up", *(f"{each:.2f} s" for each in start_up)]
    table(header, chain([first], starmap(row, inputs)))


def cost_beside(cluster, *arguments):
    """One command's cost, with all that the cluster's processes use meanwhile."""
    ended, waited_for = Event(), resource.getrusage(resource.RUSAGE_CHILDREN)
    before, began = cluster.processor_seconds(), time.perf_counter()
    latest = dict(before)

    def sample():  # Ray's workers end with the job, and nothing keeps their times
        while not ended.wait(0.2):
            latest.update(cluster.processor_seconds())

    with ThreadPoolExecutor() as sampler:
        sampler.submit(sample)
        try:
            fisherd(*arguments, command=cluster.fisherd, env=cluster.env)
        finally:
            ended.set()
    wall, now = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
    own = now.ru_utime + now.ru_stime - waited_for.ru_utime - waited_for.ru_stime
    return Cost(own + sum(latest.values()) - sum(before.values()), wall)


def compare_with_ray(b, archives):
    """With start-up, on a node for each core. The idle cluster runs in both turns.

    Only the last archive is held to the target, since a small job cannot repay the start-up.
    """
    identify = ["identify", "--model", b.model("builtin")]

    def row(name, archive):
        def once(*options):
            return cost_beside(cluster, *identify, archive, "--output", b.folder(), *options)

        rounds = [(once(), once("--ray", ADDRESS)) for _ in range(ROUNDS)]
        cells, least = [name], 0.85 * (name == list(archives)[-1])
        for clock in Cost._fields:
            local, on_ray = ([getattr(c, clock) for c in own] for own in zip(*rounds, strict=True))
            share = statistics.median(map(truediv, local, on_ray))
            cells += [f"{statistics.median(each):.1f} s" for each in (local, on_ray)]
            cells.append(held_to("{:.0%}", share, least=least))
        return cells

    with Cluster() as cluster:
        for _ in CORES:
            cluster.add_node()
        header = [f"{len(CORES)} cores", "processor: local", "on Ray", "of the local rate"]
        header += ["by the clock: local", "on Ray", "of the local rate"]
        table(header, starmap(row, archives.items()))


def ray(b):
    usual, large = archive_of(b, b.photos(), 3_000), archive_of(b, b.photos(), 30_000, deep)
    compare_with_ray(b, {"3,000 photos": usual, "30,000 photos in a deep tree": large})


def ray_videos(b):
    walk = [b.args.data / "doorway/walk.mp4"]
    compare_with_ray(b, {f"{count} videos": archive_of(b, walk, count) for count in (6, 60)})


def peak_and_seconds(arguments, stall):
    """Megabytes in the command or its largest worker. Its output is unread for `stall` seconds."""
    command = [sys.executable, "-c", MEASURE, FISHERD, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.peek()
        time.sleep(stall)
        (last,) = deque(process.stdout, maxlen=1)
    assert process.returncode == 0
    return map(float, last.split())


def memory(b):
    """One flat folder. One file in a thousand is a photo, and the rest are empty, to save time."""
    folder, photos, peaks = b.folder(), [Path(file).read_bytes() for file in b.photos()], {}
    identify = ["identify", "--model", b.model("builtin"), folder]

    def rows(made, count):
        for number in range(made, count):
            photo = b"" if number % 1000 else photos[number // 1000 % len(photos)]
            (folder / f"IMG_{number}.jpg").write_bytes(photo)
        saving = [*identify, "--output", b.folder()]
        for name, arguments, stall in (
            ("`--output`", saving, 0),
            ("the same again, with nothing left", saving, 0),
            ("`--json`, to a reader that stalls for 20 s", [*identify, "--json"], 20),
        ):
            peak, seconds = peak_and_seconds(arguments, stall)
            most = 1.2 * peaks.setdefault(name, peak)
            yield [name, f"{count:,}", held_to("{:.0f} MB", peak, most=most), f"{seconds:.0f} s"]

    steps = (0, 10_000), (10_000, 1_000_000)
    table(["run", "files", "peak memory", "processor"], (r for step in steps for r in rows(*step)))


def footage(b):
    """Processor time, less start-up. Clips are encoded as a camera would: H.264, no B-frames."""
    model = b.model("builtin")

    def row(name, clip, size, fps, rate):
        video = b.folder() / "clip.mp4"
        encode = ["-an", "-s", size, "-r", str(fps), "-b:v", rate, "-bf", "0", "-g", str(2 * fps)]
        command = [program("ffmpeg"), "-v", "error", "-i", b.args.data / clip, "-t", "30", *encode]
        subprocess.run([*command, "-preset", "veryfast", video], check=True)
        with av.open(video) as container:
            length = container.duration / av.time_base
        one, three = (
            min(cost("identify", "--model", model, *[video] * count).processor for _ in range(3))
            for count in (1, 3)
        )
        speed = 2 * length / (three - one)
        terabytes = video.stat().st_size / length * 3600 * YEAR_HOURS / 1e12
        return [name, size, fps, f"{speed:.0f}x", f"{YEAR_HOURS / speed:.0f}", f"{terabytes:.1f}"]

    scenes = {
        "a room that people enter in turn": "videos/one-by-one-person-detection.mp4",
        "a crowd at a door": "doorway/walk.mp4",
    }
    cameras = ("640x480", 15, "500k"), ("1920x1080", 15, "3M")
    header = ["scene", "size", "frames a second", "speed on one core", "core-hours a year", "TB"]
    table(header, (row(*scene, *camera) for camera in cameras for scene in scenes.items()))


if __name__ == "__main__":
    run(__doc__, output, ray, ray_videos, memory, footage)

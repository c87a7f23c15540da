"""`backup` and `restore`, on a usual site and on ones that are ten times as large.

python -m benchmarks.backups
"""

import os
import shutil
import tempfile
import time
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np

from benchmarks.bench import table
from benchmarks.measure import cost
from fisherd.config.settings import Settings
from fisherd.events.recorder import Recorder
from fisherd.visits.picture_files import new_id
from tests.harness import events, faces
from tests.harness.daemon import fisherd

PHOTOS_EACH, MONTH = 10, 30 * 86400
# People, visits in the journal, and kept pictures, which a restore erases.
SITES = [(20, 10_000, 1_000), (200, 10_000, 1_000), (20, 100_000, 1_000), (20, 10_000, 10_000)]


def noisy_photo():
    """It packs as badly as a camera's does."""
    noise = np.random.default_rng(0).integers(0, 256, (600, 800, 3), np.uint8)
    return cv2.imencode(".jpg", noise, [cv2.IMWRITE_JPEG_QUALITY, 75])[1].tobytes()


def make_site(root, model, people, visits, pictures):
    """Backups do not look into photos or pictures, so those show nobody."""
    site, photo, now = (
        Settings(people=root / "people", state=root / "state"),
        noisy_photo(),
        time.time(),
    )
    for person in range(people):
        (folder := site.people / f"Person {person}").mkdir(parents=True)
        for number in range(PHOTOS_EACH):
            (folder / f"{number}.jpg").write_bytes(photo)
    for folder, suffix in (("snapshots", "jpg"), ("visits", "face")):
        (site.state / folder).mkdir(parents=True)
        for _ in range(pictures):
            (site.state / folder / f"{new_id()}.{suffix}").write_bytes(b"x")
    shutil.copy(model, site.model_path)
    batch = []
    for track in range(1, visits + 1):
        name, at = f"Person {track % people}", now - MONTH * (1 - track / visits) - 10
        batch += events.seen(name, at, track), events.left(name, at, at + 5, track)
    with closing(Recorder(site)) as recorder:
        recorder.record(batch, {})
    return site


def row(scratch, model, sizes):
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        site, file = make_site(Path(folder), model, *sizes), Path(folder, "backup.tar.gz")
        os.sync()  # or the commands' flushes would wait for all that was just written
        flags = "--people", site.people, "--state", site.state
        costs = cost("backup", file, *flags), cost("restore", file, "--yes", *flags)
        times = [f"{each.processor:.1f} s, {each.wall:.1f} s" for each in costs]
        return [*(f"{size:,}" for size in sizes), f"{file.stat().st_size / 1e6:.0f} MB", *times]


def main():
    with tempfile.TemporaryDirectory() as scratch:
        model = Path(scratch, "model.npz")
        fisherd("train", faces.enrol(Path(scratch, "few")), "-o", model, "--features", "builtin")
        header = ["people", "visits", "pictures", "archive"]
        header += ["`backup`: processor, wall", "`restore`: processor, wall"]
        table(header, (row(scratch, model, sizes) for sizes in SITES))


if __name__ == "__main__":
    main()

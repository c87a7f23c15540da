"""The faces in an enrolment photo, and a cache so that each photo is examined once."""

import hashlib
import os
import sqlite3
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from fisherd import pictures
from fisherd.domain import CHIP_HEIGHT, CHIP_WIDTH, SURELY_A_FACE, Floats, View
from fisherd.errors import MediaError
from fisherd.gallery.people import Photo
from fisherd.pipeline.chain import Observer
from fisherd.vision.features import SIZES
from fisherd.vision.network import build_id

BYSTANDER_SIZE = 0.5  # of the largest face; anyone smaller is not the photo's subject

Progress = Callable[[int, int], None]


class Examined(NamedTuple):
    faces: Floats  # records of `box`, three faults, `chip` and `features`, largest first
    error: str | None = None
    crowded: bool = False  # it shows more than one face, however small; not cached


@cache
def _record(kind: str) -> np.dtype:
    chip = ("chip", "u1", (CHIP_HEIGHT, CHIP_WIDTH))
    faults = [(gate, "U8") for gate in ("unusable", "weak", "unfit")]
    return np.dtype([("box", "f4", 4), *faults, chip, ("features", "f4", SIZES[kind])])


def faults_of(record: Floats) -> tuple[Any, Any]:
    """Its view's `unusable` and `weak`."""
    return str(record["unusable"]) or None, str(record["weak"]) or None


def subjects(views: list[View]) -> list[View]:
    """Those whom the picture may be of, largest first."""
    sure = [view for view in views if view.face.confidence >= SURELY_A_FACE] or views
    return [view for view in sure if view.face.box.size >= BYSTANDER_SIZE * sure[0].face.box.size]


def examine(file: BinaryIO, observer: Observer) -> Examined:
    try:
        views = observer.views(pictures.decode(file))
    except MediaError as error:
        return Examined(np.empty(0, _record(observer.kind)), str(error))
    records = [
        (
            view.face.box,
            view.unusable or "",
            view.weak or "",
            view.unfit or "",
            view.chip,
            observer.describe(view),
        )
        for view in subjects(views)
    ]
    return Examined(np.array(records, _record(observer.kind)), crowded=len(views) > 1)


def _examine_path(path: Path, observer: Observer) -> Examined:
    try:
        with pictures.open_plain_file(path) as file:
            return examine(file, observer)
    except MediaError as error:
        return Examined(np.empty(0, _record(observer.kind)), str(error))


def _open_cache(path: Path | None) -> tuple[sqlite3.Connection, dict[bytes, bytes]]:
    database = sqlite3.connect(path or ":memory:")
    try:
        database.execute("PRAGMA secure_delete = ON")
        database.execute("CREATE TABLE IF NOT EXISTS faces (key BLOB PRIMARY KEY, records BLOB)")
        return database, dict(database.execute("SELECT key, records FROM faces"))
    except sqlite3.DatabaseError as error:
        database.close()
        if path is None or isinstance(error, sqlite3.OperationalError):
            raise
    path.unlink()  # damaged, and nothing that the photos cannot give again
    return _open_cache(path)


def examine_all(
    folder: Path,
    photos: Sequence[Photo],
    observer: Observer,
    cache_path: Path | None = None,
    progress: Progress = lambda done, total: None,
) -> list[Examined]:
    """Afterwards the cache holds these photos and no others. Its keys are hashes, not names."""
    chain = f"{build_id()} {observer.kind} {observer.detects}"
    keys = [hashlib.sha256(ascii((chain, *photo[1:])).encode()).digest()[:16] for photo in photos]
    database, cached = _open_cache(cache_path)
    record = _record(observer.kind)
    found = {key: Examined(np.frombuffer(cached[key], record)) for key in keys if key in cached}
    todo = {key: photo for key, photo in zip(keys, photos, strict=True) if key not in found}
    pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
    with closing(database):
        database.executemany("DELETE FROM faces WHERE key = ?", zip(cached.keys() - found.keys()))
        try:
            results = pool.map(lambda p: _examine_path(folder / p.path, observer), todo.values())
            for done, (key, examined) in enumerate(zip(todo, results, strict=True), 1):
                found[key] = examined
                if cache_path and not examined.error:
                    row = (key, examined.faces.tobytes())
                    database.execute("INSERT INTO faces VALUES (?, ?)", row)
                if done % 500 == 0:
                    database.commit()
                progress(done, len(todo))
        finally:
            pool.shutdown(cancel_futures=True)
        database.commit()
    return [found[key] for key in keys]

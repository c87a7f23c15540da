"""The faces in an enrolment photo."""

import hashlib
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from fisherd.domain import CHIP_HEIGHT, CHIP_WIDTH, SURELY_A_FACE, Floats, View
from fisherd.errors import MediaError
from fisherd.media import pictures
from fisherd.media.plain_files import open_plain_file
from fisherd.people.face_cache import FaceCache
from fisherd.people.folder import Photo
from fisherd.pipeline.observer import Observer
from fisherd.vision.features import SIZES
from fisherd.vision.network import build_id

BYSTANDER_SIZE = 0.5  # of the largest face; anyone smaller is not the photo's subject
MOST_THREADS = 4  # each holds a photo, and they share the daemon's memory limit

Progress = Callable[[int, int], None]


class Examined(NamedTuple):
    faces: Floats  # records of `box`, three faults, `chip`, `features` and `clarity`, largest first
    error: str | None = None
    crowded: bool = False  # it shows more than one face, however small; not cached
    turns: tuple[int, ...] = ()  # each face's `Face.turns`; not cached


@cache
def _record(kind: str) -> np.dtype:
    chip = ("chip", "u1", (CHIP_HEIGHT, CHIP_WIDTH))
    faults = [(gate, "U8") for gate in ("unusable", "weak", "unfit")]
    description = [("features", "f4", SIZES[kind]), ("clarity", "f4")]
    return np.dtype([("box", "f4", 4), *faults, chip, *description])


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
    chosen = subjects(views)
    records = [
        (
            view.face.box,
            view.unusable or "",
            view.weak or "",
            view.unfit or "",
            view.chip,
            *observer.describe(view),
        )
        for view in chosen
    ]
    faces, turns = np.array(records, _record(observer.kind)), (v.face.turns for v in chosen)
    return Examined(faces, crowded=len(views) > 1, turns=tuple(turns))


def _examine_path(path: Path, observer: Observer) -> Examined:
    try:
        with open_plain_file(path) as file:
            return examine(file, observer)
    except MediaError as error:
        return Examined(np.empty(0, _record(observer.kind)), str(error))


def examine_all(
    folder: Path,
    photos: Sequence[Photo],
    observer: Observer,
    cache_path: Path | None = None,
    progress: Progress = lambda done, total: None,
) -> list[Examined]:
    """Afterwards the cache holds these photos and no others."""
    chain = f"{build_id()} {observer.kind} {observer.detects}"
    keys = [hashlib.sha256(ascii((chain, *photo[1:])).encode()).digest()[:16] for photo in photos]
    threads = min(len(os.sched_getaffinity(0)), MOST_THREADS)
    record, pool = _record(observer.kind), ThreadPoolExecutor(threads)
    with closing(FaceCache(cache_path, keys)) as kept:
        found = {key: Examined(np.frombuffer(data, record)) for key, data in kept.found.items()}
        todo = {key: photo for key, photo in zip(keys, photos, strict=True) if key not in found}
        try:
            results = pool.map(lambda p: _examine_path(folder / p.path, observer), todo.values())
            for done, (key, examined) in enumerate(zip(todo, results, strict=True), 1):
                found[key] = examined
                if not examined.error:
                    kept.add(key, examined.faces.tobytes())
                progress(done, len(todo))
        finally:
            pool.shutdown(cancel_futures=True)
    return [found[key] for key in keys]

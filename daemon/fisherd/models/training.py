"""From a people folder to a model."""

import hashlib
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from fisherd.config.settings import ModelOptions
from fisherd.domain import CHIP_HEIGHT, CHIP_WIDTH
from fisherd.models.fitting import Enrolled, fit_enrolled
from fisherd.models.model_file import Origin, StoredModel
from fisherd.people.examine import Examined, Progress, examine_all
from fisherd.people.folder import Photo, identity_of, scan_people
from fisherd.people.screening import screen
from fisherd.pipeline.observer import Observer
from fisherd.system.file_names import natural_order, printable
from fisherd.vision import features
from fisherd.vision.network import build_id


def resolved(options: ModelOptions, weights: Sequence[Path]) -> ModelOptions:
    return replace(options, features=features.resolve(options.features, weights))


def fingerprint(photos: Sequence[Photo], options: ModelOptions) -> str:
    return hashlib.sha256(
        ascii((build_id(), options, [p[1:] for p in photos])).encode()
    ).hexdigest()


def model_from(
    photos: Sequence[Photo],
    examined: Sequence[Examined],
    options: ModelOptions,
    weights: Sequence[Path],
    folder: Path | None = None,
) -> StoredModel:
    kind = options.features
    owners, paths = [photo.person for photo in photos], [photo.path for photo in photos]
    outcomes = screen(owners, examined, comparable=kind != "pixels", paths=paths)
    pairs = [(p._replace(person=o.person), o) for p, o in zip(photos, outcomes, strict=True)]
    order = {name: natural_order(name) for name in {photo.person for photo in photos} if name}
    used = [pair for pair in pairs if not pair[1].skipped and pair[0].person]
    used.sort(key=lambda pair: (order[str(pair[0].person)], pair[0].person))
    used += [pair for pair in pairs if used and not pair[1].skipped and not pair[0].person]
    records = [outcome.record for _, outcome in used]
    enrolled = Enrolled(
        [outcome.person for _, outcome in used],
        [photo.path for photo, _ in used],
        np.array([r["chip"] for r in records], "u1").reshape(-1, CHIP_HEIGHT, CHIP_WIDTH),
        np.array([r["features"] for r in records], "f4").reshape(-1, features.SIZES[kind]),
        np.array([r["clarity"] for r in records], float),
    )
    model, notes = fit_enrolled(enrolled, options, weights)
    origin = Origin(
        fingerprint(photos, options),
        build_id(),
        features.weights_id(kind),
        printable(str(folder.resolve())) if folder else "",
        identity_of(folder) if folder else "",
        time.time(),
        [printable(photo.path) for photo, _ in used],
        {printable(photo.path): outcome.skipped for photo, outcome in pairs if outcome.skipped},
        notes,
    )
    return StoredModel(model, origin, enrolled.chips)


def train(
    folder: Path,
    options: ModelOptions,
    weights: Sequence[Path],
    cache_path: Path | None = None,
    progress: Progress = lambda done, total: None,
) -> StoredModel:
    options, photos = resolved(options, weights), scan_people(folder)
    examined = examine_all(folder, photos, Observer(options, weights), cache_path, progress)
    return model_from(photos, examined, options, weights, folder)

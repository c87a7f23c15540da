"""Can I rely on it? Photos and whole people are held out from the daemon's own training."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from fisherd.config.settings import Settings
from fisherd.domain import Floats
from fisherd.errors import FisherdError
from fisherd.models import training
from fisherd.people.examine import Examined, Progress, examine_all, faults_of
from fisherd.people.folder import Photo, scan_people
from fisherd.pipeline.chain import allow_for_view
from fisherd.pipeline.observer import Observer
from fisherd.recognition.model import Model
from fisherd.study.folds import FOLDS, near_duplicate_groups, photo_folds
from fisherd.study.summary import Summary, Trial, summarise
from fisherd.system.file_names import natural_order, printable


class Evaluation(NamedTuple):
    summary: Summary
    trials: list[Trial]


def _trial(model: Model, photo: Photo, examined: Examined, *, enrolled: bool) -> Trial:
    """Of several faces, the one given the right name counts; failing that, any that is named."""
    faces = [face for face in examined.faces if model.is_face(face["features"])]
    matches = [
        allow_for_view(
            model.match(face["features"][None], float(face["clarity"])), *faults_of(face)
        )
        for face in faces
    ]
    if enrolled and (own := [match for match in matches if match.name == photo.person]):
        return Trial(photo, enrolled, own[0])
    best = max(matches, key=lambda m: (bool(m.name), m.score - m.threshold), default=None)
    return Trial(photo, enrolled, best)


def evaluate(
    folder: Path, strangers: Path | None, settings: Settings, progress: Progress
) -> Evaluation:
    options = training.resolved(settings.recognition, settings.weights_folders)
    observer, photos = Observer(options, settings.weights_folders), scan_people(folder)
    examined = examine_all(folder, photos, observer, None, progress)
    names = sorted(
        {p.person for p, e in zip(photos, examined, strict=True) if p.person and len(e.faces)},
        key=natural_order,
    )
    if not names:
        raise FisherdError(f"{folder} holds no photo with a face; it needs NAME/*.jpg")
    groups = near_duplicate_groups(examined)
    by_photo = photo_folds(photos, groups)
    number = {name: i % FOLDS for i, name in enumerate(names) if len(names) > 1}
    by_person = np.array([number.get(photo.person or "", -1) for photo in photos])

    def model_without(out: Floats) -> Model:
        kept = np.flatnonzero(~np.isin(groups, groups[out]))
        return training.model_from(
            [photos[i] for i in kept],
            [examined[i] for i in kept],
            options,
            settings.weights_folders,
        ).model

    trials = []
    rounds = [
        (folds == fold, folds is by_photo)
        for folds in (by_photo, by_person)
        for fold in range(FOLDS)
    ]
    for done, (out, enrolled) in enumerate(rounds):
        progress(done, len(rounds))
        if out.any():
            model = model_without(out)
            held = (i for i in np.flatnonzero(out) if not examined[i].error and photos[i].person)
            trials += [_trial(model, photos[i], examined[i], enrolled=enrolled) for i in held]
    unreadable = {
        printable(p.path): e.error for p, e in zip(photos, examined, strict=True) if e.error
    }
    if strangers:
        model = model_without(np.zeros(len(photos), bool))
        others = [photo._replace(person=None) for photo in scan_people(strangers)]
        if not others:
            raise FisherdError(f"{strangers} holds no photos")
        for photo, each in zip(
            others, examine_all(strangers, others, observer, None, progress), strict=True
        ):
            if each.error:
                unreadable[printable(str(strangers / photo.path))] = each.error
            else:
                trials.append(_trial(model, photo, each, enrolled=False))
    # A stranger's photo with no face in it would make the rate look better than it is.
    trials = [trial for trial in trials if trial.enrolled or trial.match]
    repeats = len(photos) - len(set(groups.tolist()))
    summary = summarise(trials, names, options, repeats, unreadable)
    return Evaluation(summary, trials)

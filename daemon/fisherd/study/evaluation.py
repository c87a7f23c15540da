"""Can I rely on it? Photos and whole people are held out from the daemon's own training."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy.ndimage
import scipy.sparse.csgraph
import scipy.stats

from fisherd.domain import CHIP_WIDTH, Floats, Match
from fisherd.errors import FisherdError
from fisherd.gallery import people, training
from fisherd.gallery.examine import Examined, Progress, examine_all, faults_of
from fisherd.gallery.people import Photo
from fisherd.names import natural_order
from fisherd.pipeline.chain import Observer, allow_for_view
from fisherd.recognition.model import Model
from fisherd.recognition.projection import unit_rows
from fisherd.settings import Settings
from fisherd.storage import printable

FOLDS = 5
SAME_PICTURE = 0.96  # correlation of two chips: a resized copy, or the next frame of a video


@dataclass
class Share:
    """With an exact (Clopper-Pearson) 95% interval."""

    count: int
    total: int
    share: float | None = None
    low: float = 0.0
    high: float = 1.0

    def __post_init__(self) -> None:
        hits, misses = self.count, self.total - self.count
        self.share = hits / self.total if self.total else None
        self.low = float(scipy.stats.beta.ppf(0.025, hits, misses + 1)) if hits else 0.0
        self.high = float(scipy.stats.beta.ppf(0.975, hits + 1, misses)) if misses else 1.0

    def __str__(self) -> str:
        if self.share is None:
            return "not measured"
        return f"{self.share:.1%} ({self.count} of {self.total}; {self.low:.1%} to {self.high:.1%})"


@dataclass
class Shares:
    named: Share
    misnamed: Share
    strangers_named: Share


@dataclass
class Confusion:
    person: str | None  # None for someone from the strangers' folder
    named_as: str
    photos: list[str]


@dataclass
class Summary(Shares):
    features: str
    people: dict[str, Shares]
    confusions: list[Confusion]
    near_duplicates: int
    unreadable: dict[str, str]
    advice: list[str] = field(default_factory=list)


class Trial(NamedTuple):
    photo: Photo
    enrolled: bool
    match: Match | None  # None where no face was found

    @property
    def name(self) -> str | None:
        return self.match.name if self.match else None


class Evaluation(NamedTuple):
    summary: Summary
    trials: list[Trial]


def near_duplicate_groups(examined: Sequence[Examined]) -> Floats:
    """A group number for each photo."""
    owners = np.array([i for i, each in enumerate(examined) for _ in each.faces], int)
    if not len(owners):
        return np.arange(len(examined))
    chips = np.concatenate([each.faces["chip"] for each in examined]).astype(np.float32)
    small = chips.reshape(len(chips), -1, 2, CHIP_WIDTH // 2, 2).mean(axis=(2, 4))
    small = scipy.ndimage.gaussian_filter(small, (0, 0.7, 0.7))  # alignment is never exact
    # Without its broad shading, which every face under one light shares.
    detail = unit_rows(np.diff(small, axis=1).reshape(len(chips), -1))
    pairs = [
        np.argwhere(detail[at : at + 2000] @ detail.T > SAME_PICTURE) + np.array([at, 0])
        for at in range(0, len(detail), 2000)
    ]
    one, other = owners[np.concatenate(pairs)].T
    links = scipy.sparse.coo_array((np.ones(len(one)), (one, other)), shape=(len(examined),) * 2)
    return scipy.sparse.csgraph.connected_components(links, directed=False)[1]  # type: ignore[no-any-return]


def photo_folds(photos: Sequence[Photo], groups: Floats) -> Floats:
    """A fold for each photo, the same within a group; -1 for a person's only group.

    Neighbours in name order share a fold, since they often come from one sitting.
    """
    groups_of: dict[str | None, dict[int, None]] = {}
    for photo, group in zip(photos, groups.tolist(), strict=True):
        groups_of.setdefault(photo.person, {})[group] = None
    fold_of: dict[int, int] = {}
    for person, own in groups_of.items():
        for place, group in enumerate(own):
            fold_of.setdefault(group, place * FOLDS // len(own) if person and len(own) > 1 else -1)
    return np.array([fold_of[group] for group in groups.tolist()], int)


def _trial(model: Model, photo: Photo, examined: Examined, *, enrolled: bool) -> Trial:
    """Of several faces, the one given the right name counts; failing that, any that is named."""
    faces = [face for face in examined.faces if model.is_face(face["features"])]
    matches = [
        allow_for_view(model.match(face["features"][None]), *faults_of(face)) for face in faces
    ]
    if enrolled and (own := [match for match in matches if match.name == photo.person]):
        return Trial(photo, enrolled, own[0])
    best = max(matches, key=lambda m: (bool(m.name), m.score - m.threshold), default=None)
    return Trial(photo, enrolled, best)


def _shares(trials: Sequence[Trial]) -> Shares:
    members, strangers = ([t for t in trials if t.enrolled == kind] for kind in (True, False))
    return Shares(
        Share(sum(t.name == t.photo.person for t in members), len(members)),
        Share(sum(t.name not in (None, t.photo.person) for t in members), len(members)),
        Share(sum(t.name is not None for t in strangers), len(strangers)),
    )


def _advice(summary: Summary, trials: Sequence[Trial], stranger_rate: float) -> Iterator[str]:
    for confusion in summary.confusions:
        who, example = confusion.person or "A stranger", confusion.photos[0]
        fix = "check that it is in the right folder, and add varied photos of both"
        if not confusion.person:
            fix = f"add photos of {confusion.named_as}, or copy it into .nobody/"
        count = len(confusion.photos)
        yield (
            f"{who} was taken for {confusion.named_as} in {count} of the photos, such as "
            f"{example}: {fix}."
        )
    missed: dict[str | None, Counter[str]] = {}
    for trial in (t for t in trials if t.enrolled and not t.name):
        cause: str = (trial.match.reason or "no match") if trial.match else "no face found"
        missed.setdefault(trial.photo.person, Counter())[cause] += 1
    for name, shares in summary.people.items():
        if shares.named.share is None:
            yield f"{name} has only one distinct photo, so none could be held out: add more."
        elif shares.named.share < 0.8 and name in missed:
            cause = missed[name].most_common(1)[0][0]
            yield (
                f"{name} is often missed (mostly: {cause}): add clear photos from the "
                "camera itself."
            )
    if summary.strangers_named.total < 3 / stranger_rate:
        yield (
            f"Showing a stranger rate of {stranger_rate:.2%} takes {3 / stranger_rate:.0f} "
            "strangers' "
            f"photos, and there were {summary.strangers_named.total}: give more with --strangers."
        )
    yield "Photos from one day flatter these figures, and the intervals take photos as independent."


def _summarise(
    trials: list[Trial], names: list[str], settings: Settings, **facts: object
) -> Summary:
    of_person: dict[str | None, list[Trial]] = {name: [] for name in names}
    confused: dict[tuple[str | None, str], list[str]] = {}
    for trial in trials:
        of_person.get(trial.photo.person, []).append(trial)
        if trial.name and trial.name != trial.photo.person:
            confused.setdefault((trial.photo.person, trial.name), []).append(
                printable(trial.photo.path)
            )
    confusions = [
        Confusion(*pair, list(dict.fromkeys(photos))) for pair, photos in confused.items()
    ]
    confusions.sort(key=lambda confusion: -len(confusion.photos))
    each = {name: _shares(of_person[name]) for name in names}
    summary = Summary(**vars(_shares(trials)), people=each, confusions=confusions, **facts)  # type: ignore[arg-type]
    summary.advice = list(_advice(summary, trials, settings.recognition.stranger_rate))
    return summary


def evaluate(
    folder: Path, strangers: Path | None, settings: Settings, progress: Progress
) -> Evaluation:
    options = training.resolved(settings.recognition, settings.weights_folders)
    observer, photos = Observer(options, settings.weights_folders), people.scan(folder)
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
            [photos[i] for i in kept], [examined[i] for i in kept], options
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
        others = [photo._replace(person=None) for photo in people.scan(strangers)]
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
    summary = _summarise(
        trials,
        names,
        settings,
        features=options.features,
        near_duplicates=repeats,
        unreadable=unreadable,
    )
    return Evaluation(summary, trials)


def tables(summary: Summary) -> Iterator[tuple[list[str], list[list[object]]]]:
    yield (
        [f"with {summary.features} features", "share (count; 95% interval)"],
        [
            ["named rightly", summary.named],
            ["given another's name", summary.misnamed],
            ["strangers named", summary.strangers_named],
        ],
    )
    yield (
        ["person", "named rightly", "given another's name", "named when not enrolled"],
        [[name, *vars(shares).values()] for name, shares in summary.people.items()],
    )
    if summary.unreadable:
        yield ["left out", "why"], [list(pair) for pair in summary.unreadable.items()]

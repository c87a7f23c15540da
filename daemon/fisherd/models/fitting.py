"""From enrolled faces to a model, with what the wheel knows of faces in general."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import cv2
import msgspec
import numpy as np

from fisherd.config.settings import ModelOptions
from fisherd.domain import Chip, Floats
from fisherd.people import names
from fisherd.people.folder import denied_name
from fisherd.recognition.adapted import Generic
from fisherd.recognition.calibration import Looks, likeness_of
from fisherd.recognition.fit import Prior, fit_model
from fisherd.recognition.lda import class_means
from fisherd.recognition.model import Model
from fisherd.recognition.weights import LineWeights, Slopes, Terms
from fisherd.vision import features
from fisherd.vision.network import WEIGHTS

LDA_SIZES = {"builtin": 80, "sface": 224}
FIRST_PASS_MARGIN = 0.1  # the least at which `training/first_pass.py` finds no name lost


class Enrolled(NamedTuple):
    """A row for each photo. Each person's are together, and the counter-examples come last."""

    persons: Sequence[str | None]
    paths: Sequence[str]
    chips: Floats
    features: Floats
    clarity: Floats


@cache
def generic_statistics(kind: str) -> Generic:
    """Only the built-in network's are shipped: nothing that was derived from SFace may be."""
    if kind == "sface":
        size = features.SIZES["sface"] - features.SIZES["builtin"]
        builtin = generic_statistics("builtin")
        return builtin.after_unknown(size, features.BUILTIN_SHARE, LDA_SIZES[kind])
    with np.load(WEIGHTS / "generic.npz") as arrays:
        statistics = {name: array.astype(float) for name, array in arrays.items()}
    return Generic(**statistics, lda_size=LDA_SIZES[kind])


@cache
def line_weights(kind: str) -> LineWeights:
    own = msgspec.json.decode((WEIGHTS / "lines.json").read_bytes())[kind]
    return LineWeights(
        Terms(**own["threshold"]), Terms(**own["stranger_line"]), Slopes(**own["slopes"])
    )


def shading_of(chips: Floats) -> Chip:
    """Their mean, blurred until it shows the light more than the person."""
    blurred: Floats = cv2.GaussianBlur(chips.mean(axis=0), (0, 0), 2)
    return blurred.astype(np.uint8)


def _looks(enrolled: Enrolled, members: list[str], kind: str, describe: features.Describe) -> Looks:
    firsts = [row for row, name in enumerate(members) if not row or name != members[row - 1]]
    labels = np.repeat(np.arange(len(firsts)), np.diff(firsts, append=len(members)))
    clarity = class_means(enrolled.clarity[: len(members), None], labels)[:, 0]
    shading = None
    if len(firsts) == 1:
        shading = describe(shading_of(enrolled.chips[: len(members)])).features
    return Looks(likeness_of(enrolled.features[firsts], generic_statistics(kind)), clarity, shading)


def _first_pass(
    enrolled: Enrolled, members: list[str], options: ModelOptions, weights: Sequence[Path]
) -> Model:
    """The members by their `builtin` features alone, with stranger lines that spare them all."""
    rows = slice(len(members))
    builtin = features.builtin_part(enrolled.features[rows])
    own = Enrolled(members, enrolled.paths[rows], enrolled.chips, builtin, enrolled.clarity)
    model, _ = fit_enrolled(own, replace(options, features="builtin"), weights)
    lines = np.minimum(model.stranger_lines, model.thresholds - model.band)
    return replace(model, stranger_lines=lines - FIRST_PASS_MARGIN)


def fit_enrolled(
    enrolled: Enrolled, options: ModelOptions, weights: Sequence[Path]
) -> tuple[Model, list[str]]:
    """The model, and notes for the user. `weights` are the folders that may hold SFace."""
    kind, members = options.features, [person for person in enrolled.persons if person]
    prior = None
    if members and not options.textbook:
        looks = _looks(enrolled, members, kind, features.describer(kind, weights))
        prior = Prior(generic_statistics(kind), line_weights(kind), looks)
    spelling = {names.key(name): name for name in set(members)}
    denied = map(denied_name, enrolled.paths[len(members) :])
    spelt = [name and spelling.get(names.key(name), name) for name in denied]
    model, notes = fit_model(enrolled.features, members, options, prior, spelt)
    # The first pass knows nothing of a threshold or a method that the user has chosen.
    if kind == "sface" and not options.textbook and options.threshold is None:
        model = replace(model, first_pass=_first_pass(enrolled, members, options, weights))
    return model, notes

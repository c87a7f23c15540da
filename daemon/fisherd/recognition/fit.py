"""From labelled features to a model."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fisherd.config.settings import ModelOptions
from fisherd.domain import Floats, Labels
from fisherd.recognition import adapted, textbook
from fisherd.recognition.calibration import Looks, household_terms
from fisherd.recognition.model import EVERYONE, Model
from fisherd.recognition.projection import Projection
from fisherd.recognition.weights import LineWeights, Slopes

BAND = 0.08
LEAD = 0.06


class Prior(NamedTuple):
    """What the adapted method knows beside the household's features."""

    generic: adapted.Generic
    weights: LineWeights
    looks: Looks = Looks()


class _Fitted(NamedTuple):
    projection: Projection
    thresholds: Floats | float
    stranger_lines: Floats | float
    band: float = 0.0
    lead: float = 0.0
    slopes: Slopes = Slopes()
    face_space: Projection | None = None


def _textbook(own: Floats, labels: Labels, options: ModelOptions) -> tuple[_Fitted, list[str]]:
    basis = textbook.Basis.of(own, options.standardise)
    projection, notes = textbook.fit_projection(own, labels, options, basis)
    threshold, band = options.threshold, 0.0
    if threshold is None and (held_out := textbook.held_out_threshold(own, labels, options)):
        threshold, band = held_out
    elif threshold is None:
        threshold = projection.cosine + 0.01  # better than a perfect score
        notes.append(
            "Too few people to calibrate this method, so it names nobody: set `threshold`."
        )
    face_space = textbook.face_space(own, options) if options.face_space_limit else None
    return _Fitted(projection, threshold, threshold - band, band, face_space=face_space), notes


def _adapted(own: Floats, labels: Labels, options: ModelOptions, prior: Prior) -> _Fitted:
    generic, weights, looks = prior
    projection = adapted.fit_projection(own, labels, generic)
    terms = household_terms(own, labels, projection, generic, options.stranger_rate, looks)
    thresholds, slopes = np.tanh(terms @ np.array(weights.threshold)), weights.slopes
    if options.threshold is not None:
        thresholds, slopes = options.threshold, slopes._replace(threshold=0.0)
    stranger_lines = np.tanh(terms @ np.array(weights.stranger_line))
    return _Fitted(projection, thresholds, stranger_lines, BAND, LEAD, slopes)


def fit_model(
    features: Floats,
    persons: Sequence[str],
    options: ModelOptions,
    prior: Prior | None,
    denied: Sequence[str | None] = (),
) -> tuple[Model, list[str]]:
    """The model, and notes for the user. With no `prior` it is the textbook method's.

    Each person's rows are together. Then comes a counter-example for each of `denied`, which is the
    name of the person whom it is not, or None for everyone.
    """
    names = tuple(dict.fromkeys(persons))
    number = {name: i for i, name in enumerate(names)}
    labels = np.array([number[person] for person in persons], np.int32)
    own, notes = features[: len(labels)], list[str]()
    if not names:
        size = features.shape[1]
        fitted = _Fitted(Projection(np.zeros(size), np.zeros((size, 0)), cosine=True), 0, 0)
    elif prior is None:
        fitted, notes = _textbook(own, labels, options)
    else:
        fitted = _adapted(own, labels, options, prior)
    model = Model(
        options,
        names,
        fitted.projection,
        fitted.projection(features),
        np.concatenate([labels, len(names) + np.arange(len(denied), dtype=np.int32)]),
        np.broadcast_to(fitted.thresholds, len(names)).astype(float),
        np.broadcast_to(fitted.stranger_lines, len(names)).astype(float),
        np.array([number.get(name, len(names)) if name else EVERYONE for name in denied], np.int32),
        fitted.band,
        fitted.lead,
        fitted.slopes,
        fitted.face_space,
    )
    return model, notes

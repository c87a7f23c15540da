"""From labelled features to a model."""

from collections.abc import Sequence

import numpy as np

from fisherd.config.settings import ModelOptions
from fisherd.domain import Floats
from fisherd.recognition import adapted, textbook
from fisherd.recognition.calibration import calibrate
from fisherd.recognition.model import Model
from fisherd.recognition.projection import Projection

BAND = 0.08
LEAD = 0.06


def fit_model(
    features: Floats,
    persons: Sequence[str | None],
    options: ModelOptions,
    generic: adapted.Generic | None,
    likeness: Floats | float = 0.0,
) -> tuple[Model, list[str]]:
    """The model, and notes for the user. Each person's rows are together; counter-examples last."""
    names = tuple(dict.fromkeys(person for person in persons if person))
    if not names:
        nothing = Projection(np.zeros(features.shape[1]), np.zeros((features.shape[1], 0)), True)
        empty = np.zeros(0, np.int32)
        return Model(options, (), nothing, np.zeros((0, 0)), empty, np.zeros(0), 0, 0), []
    number = {name: i for i, name in enumerate(names)}
    labels = np.array([number[person] for person in persons if person], np.int32)
    own, notes, face_space = features[: len(labels)], list[str](), None
    threshold: float | Floats | None = options.threshold
    if generic is None:
        basis = textbook.Basis.of(own, options.standardise)
        projection, notes = textbook.fit_projection(own, labels, options, basis)
        band = lead = 0.0
        if options.face_space_limit:
            face_space = textbook.face_space(own, options)
        if threshold is None and (held_out := textbook.held_out_threshold(own, labels, options)):
            threshold, band = held_out
        elif threshold is None:
            threshold = projection.cosine + 0.01  # better than a perfect score
            notes.append(
                "Too few people to calibrate this method, so it names nobody: set `threshold`."
            )
    else:
        projection, band, lead = adapted.fit_projection(own, labels, generic), BAND, LEAD
        if threshold is None:
            threshold = calibrate(own, labels, projection, generic, options.stranger_rate, likeness)
    nobodies = len(names) + np.arange(len(persons) - len(labels), dtype=np.int32)
    thresholds = np.broadcast_to(threshold, len(names)).astype(float)
    points, labels = projection(features), np.concatenate([labels, nobodies])
    return Model(
        options, names, projection, points, labels, thresholds, band, lead, face_space
    ), notes

"""Rating a view of a face."""

from typing import NamedTuple

import cv2
import numpy as np

from fisherd.domain import SURELY_A_FACE, Chip, Face, Frame, Reason, View
from fisherd.vision.align import CHIP_LANDMARKS, cut_chip, fit_similarity

_INNER_FACE = np.s_[14:52, 7:39]  # brows to chin, without the background
_FACE_POINTS = (np.linspace(3, 42, 10) + 1j * np.linspace(10, 53, 10)[:, None]).ravel()


class Measures(NamedTuple):
    """For each, more is worse. As limits, the most that a gate allows."""

    smallness: float  # minus the face's size in pixels
    darkness: float  # minus the level of the picture's highlights
    noise: float
    clipped: float  # share of the face that is burnt out
    blur: float
    turn: float  # the nose's offset from the midline, in eye-to-mouth lengths
    covered: float
    cut: float  # share of the face that lies beyond the picture's edge


class Gates(NamedTuple):
    naming: Measures
    calling_a_stranger: Measures


_REASONS: tuple[Reason, ...] = (
    *("small", "dark", "dark", "bright"),
    *("blurred", "turned", "covered", "covered"),
)
# Within a kind's gates its mistakes do not rise. `training/thresholds.py` prints the evidence.
GATES = {
    "pixels": Gates(
        Measures(-24, -14, 0.25, 0.70, 1.25, 0.35, 0.80, 0.3),
        Measures(-36, -40, 0.12, 0.30, 0.70, 0.24, 0.30, 0.1),
    ),
    "builtin": Gates(
        Measures(-24, -14, 0.25, 0.70, 1.50, 0.60, 1.00, 0.4),
        Measures(-32, -30, 0.15, 0.40, 0.90, 0.30, 0.50, 0.1),
    ),
    "sface": Gates(
        Measures(-24, -14, 0.25, 0.70, 1.50, 0.80, 1.00, 0.4),
        Measures(-32, -30, 0.15, 0.40, 0.90, 0.30, 0.50, 0.1),
    ),
}
ENROLLING = Measures(-36, -30, 0.15, 0.30, 0.80, 0.29, 0.40, 0.2)
DOUBTFUL = 0.5  # how covered a face counts as when the detector is unsure of it


def _highlights(frame: Frame, chip: Chip) -> float:
    """The whole picture counts, so dark skin in a well exposed picture is not `dark`."""
    if (level := int(chip.max())) >= 100:
        return level
    step = max(1, min(frame.image.shape) // 48)
    return max(level, float(np.percentile(frame.image[::step, ::step], 98)))


def _share_outside(frame: Frame, face: Face) -> float:
    (height, width), centre, reach = frame.image.shape, face.box.centre, 1.2 * face.box.size
    if reach < centre.real < width - reach and reach < centre.imag < height - reach:
        return 0.0
    points = fit_similarity(CHIP_LANDMARKS, face.landmarks).apply(_FACE_POINTS)
    x, y = points.real, points.imag
    return np.count_nonzero((x < 0) | (y < 0) | (x > width) | (y > height)) / len(points)


def measure(frame: Frame, face: Face, chip: Chip) -> Measures:
    left_eye, right_eye, nose, left_mouth, right_mouth = face.landmarks.tolist()
    eyes = (left_eye + right_eye) / 2
    down = (left_mouth + right_mouth) / 2 - eyes
    inner = chip[_INNER_FACE]
    return Measures(
        smallness=-face.box.size,
        darkness=-_highlights(frame, chip),
        noise=face.noise,
        clipped=cv2.countNonZero((inner >= 247).view(np.uint8)) / inner.size,
        blur=face.blur,
        turn=abs(((nose - eyes) / (down or 1)).imag),
        covered=max(face.covered, DOUBTFUL * (face.confidence < SURELY_A_FACE)),
        cut=_share_outside(frame, face),
    )


def first_fault(measures: Measures, limits: Measures) -> Reason | None:
    for reason, value, limit in zip(_REASONS, measures, limits, strict=True):
        if value > limit:
            return reason
    return None


def view_of(frame: Frame, face: Face, gates: Gates) -> View:
    chip = cut_chip(frame.image, face.landmarks)
    measures = measure(frame, face, chip)
    unusable, weak, unfit = (first_fault(measures, limits) for limits in (*gates, ENROLLING))
    if frame.damaged:
        weak, unfit = weak or "blurred", unfit or "blurred"
    return View(face, chip, unusable, weak, unfit)

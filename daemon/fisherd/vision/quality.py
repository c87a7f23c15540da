"""Rating a view of a face."""

from typing import NamedTuple

import cv2
import numpy as np

from fisherd.domain import SURELY_A_FACE, Chip, Face, Frame, Reason, View
from fisherd.vision.align import cut_chip

_INNER_FACE = np.s_[14:52, 7:39]  # brows to chin, without the background


class Measures(NamedTuple):
    """For each, more is worse. As limits, the most that a gate allows."""

    smallness: float  # minus the face's size in pixels
    darkness: float  # minus the level of the picture's highlights
    noise: float
    clipped: float  # share of the face that is burnt out
    blur: float
    turn: float  # the nose's offset from the midline, in eye-to-mouth lengths
    covered: float


_REASONS: tuple[Reason, ...] = ("small", "dark", "dark", "bright", "blurred", "turned", "covered")
# Set where spoilt faces of different people begin to look alike.
NAMING = Measures(-24, -14, 0.25, 0.70, 1.25, 0.35, 0.80)
CALLING_A_STRANGER = Measures(-36, -40, 0.12, 0.30, 0.70, 0.24, 0.30)
ENROLLING = Measures(-36, -30, 0.15, 0.30, 0.80, 0.29, 0.40)
DOUBTFUL = 0.5  # how covered a face counts as when the detector is unsure of it


def _highlights(frame: Frame, chip: Chip) -> float:
    """The whole picture counts, so dark skin in a well exposed picture is not `dark`."""
    if (level := int(chip.max())) >= 100:
        return level
    step = max(1, min(frame.image.shape) // 48)
    return max(level, float(np.percentile(frame.image[::step, ::step], 98)))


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
    )


def first_fault(measures: Measures, limits: Measures) -> Reason | None:
    for reason, value, limit in zip(_REASONS, measures, limits, strict=True):
        if value > limit:
            return reason
    return None


def view_of(frame: Frame, face: Face) -> View:
    chip = cut_chip(frame.image, face.landmarks)
    measures = measure(frame, face, chip)
    gates = (NAMING, CALLING_A_STRANGER, ENROLLING)
    return View(face, chip, *(first_fault(measures, limits) for limits in gates))

"""What the detector's two stages see, shared with the code that trains them."""

import cmath
import math
from typing import NamedTuple

import cv2
import numpy as np

from fisherd.domain import Grey, Points
from fisherd.vision.align import Similarity

FINDER_STRIDE = 8
FINDER_FACE_SIZE = 32.0  # the finder gives log(size / this)
CHECKER_SIDE = 48
CHECKER_FACE_SIZE = 34.0  # a face's size in the checker's patch
CHECKER_CENTRE = (CHECKER_SIDE - 1) / 2 * (1 + 1j)
CHECKER_UNIT = 8.0  # the checker gives positions in units of this many patch pixels

# On a log scale a change of exposure is only an offset, so dim faces look like lit ones.
_LOG_LEVELS = (1.5 * (np.log(np.arange(256) + 12.0) - 4.5)).astype(np.float32)


class Pose(NamedTuple):
    """Where a face is: its box's centre, the root of the box's area, and its tilt in radians."""

    centre: complex
    size: float
    tilt: float

    def to_checker(self) -> Similarity:
        a = cmath.rect(CHECKER_FACE_SIZE / self.size, -self.tilt)
        return Similarity(a, CHECKER_CENTRE - a * self.centre)

    def is_near(self, other: "Pose", tolerance: float = 1.0) -> bool:
        return (
            abs(self.centre - other.centre) < 0.25 * tolerance * self.size
            and abs(math.log(self.size / other.size)) < 0.4 * tolerance
            and abs(self.tilt - other.tilt) < 0.6 * tolerance
        )


def tilt_of(landmarks: Points) -> float:
    """From the eyes-to-mouth line, which unlike the eye line holds in profile."""
    return cmath.phase((landmarks[3] + landmarks[4] - landmarks[0] - landmarks[1]) * -1j)


def finder_input(image: Grey) -> np.ndarray:
    return cv2.LUT(image, _LOG_LEVELS)

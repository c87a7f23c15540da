"""What the detector's two stages see, shared with the code that trains them."""

import cmath
import math
from collections.abc import Iterable
from itertools import product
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
NEAR = 0.25  # of a face's size, between two centres

# On a log scale a change of exposure is only an offset, so dim faces look like lit ones.
_LOG_LEVELS = (1.5 * (np.log(np.arange(256) + 12.0) - 4.5)).astype(np.float32)


class Pose(NamedTuple):
    """Where a face is: its box's centre, the root of the box's area, and its tilt in radians."""

    centre: complex
    size: float
    tilt: float

    def to_checker(self) -> Similarity:
        return self.to_patch(CHECKER_SIDE, CHECKER_FACE_SIZE)

    def to_patch(self, side: int, face_size: float) -> Similarity:
        """To the middle of a square, upright and at this size."""
        a = cmath.rect(face_size / self.size, -self.tilt)
        return Similarity(a, (side - 1) / 2 * (1 + 1j) - a * self.centre)

    def is_near(self, other: "Pose", tolerance: float = 1.0) -> bool:
        return (
            abs(self.centre - other.centre) < NEAR * tolerance * self.size
            and abs(math.log(self.size / other.size)) < 0.4 * tolerance
            and abs(self.tilt - other.tilt) < 0.6 * tolerance
        )


class Poses:
    """A growing set of poses, filed by place so that it stays quick in a crowd of thousands."""

    _CELL = 128  # pixels

    def __init__(self, poses: Iterable[Pose] = ()) -> None:
        self._cells: dict[tuple[int, int], list[Pose]] = {}
        for pose in poses:
            self.add(pose)

    def add(self, pose: Pose) -> None:
        cell = int(pose.centre.real // self._CELL), int(pose.centre.imag // self._CELL)
        self._cells.setdefault(cell, []).append(pose)

    def has_near(self, pose: Pose, tolerance: float = 1.0) -> bool:
        if not self._cells:
            return False
        reach = NEAR * tolerance * pose.size
        columns, rows = (
            range(int((at - reach) // self._CELL), int((at + reach) // self._CELL) + 1)
            for at in (pose.centre.real, pose.centre.imag)
        )
        close = (other for cell in product(columns, rows) for other in self._cells.get(cell, ()))
        return any(pose.is_near(other, tolerance) for other in close)


def tilt_of(landmarks: Points) -> float:
    """From the eyes-to-mouth line, which unlike the eye line holds in profile."""
    return cmath.phase((landmarks[3] + landmarks[4] - landmarks[0] - landmarks[1]) * -1j)


def finder_input(image: Grey) -> np.ndarray:
    return cv2.LUT(image, _LOG_LEVELS)

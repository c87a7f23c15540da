"""Cutting upright, evenly sized patches out of a picture.

A point is a complex number x + iy, so a similarity transform is `a * point + b`.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from fisherd.domain import CHIP_HEIGHT, CHIP_WIDTH, Chip, Grey, Points


class Similarity(NamedTuple):
    """Rotation and scale `a`, then shift `b`."""

    a: complex
    b: complex

    def apply(self, points: Points) -> Points:
        return points * self.a + self.b

    def inverse(self) -> "Similarity":
        return Similarity(1 / self.a, -self.b / self.a)

    def matrix(self) -> np.ndarray:
        a, b = self
        return np.array([[a.real, -a.imag, b.real], [a.imag, a.real, b.imag]])


# Eyes, nose and mouth corners, from the picture's left, in the usual 112x112 template.
TEMPLATE_112: Points = np.array(
    [38.29 + 51.70j, 73.53 + 51.50j, 56.03 + 71.74j, 41.55 + 92.37j, 70.73 + 92.20j]
)
TEMPLATE_TO_CHIP = Similarity(CHIP_WIDTH / 80, -(16 + 14j) * CHIP_WIDTH / 80)
CHIP_LANDMARKS = TEMPLATE_TO_CHIP.apply(TEMPLATE_112)


def fit_similarity(source: Points, target: Points) -> Similarity:
    """The least-squares similarity that takes `source` to `target`."""
    source_mean, target_mean = source.sum() / len(source), target.sum() / len(target)
    centred = source - source_mean
    a = np.vdot(centred, target) / max(np.vdot(centred, centred).real, 1e-9)
    return Similarity(complex(a), complex(target_mean - a * source_mean))


def halve(image: Grey) -> Grey:
    """Average each 2x2 block. An odd last row or column is dropped."""
    height, width = image.shape[0] // 2, image.shape[1] // 2
    even = image[: 2 * height, : 2 * width]
    return cv2.resize(even, (width, height), interpolation=cv2.INTER_AREA)


def cut_patch(image: Grey, to_patch: Similarity, width: int, height: int) -> Grey:
    """Warp without aliasing, at any scale. Beyond the picture its edge is repeated."""
    a, b = to_patch
    if abs(a) < 0.5:
        # Only the region under the patch is shrunk, so the cost follows the face's size.
        centre = (complex(width, height) / 2 - b) / a
        reach = (math.hypot(width, height) / 2 + 2) / abs(a)
        left = min(max(int(centre.real - reach), 0), image.shape[1] - 1)
        top = min(max(int(centre.imag - reach), 0), image.shape[0] - 1)
        right, bottom = int(centre.real + reach), int(centre.imag + reach)
        image = image[top : max(bottom, top + 1), left : max(right, left + 1)]
        b += a * complex(left, top)
        while abs(a) < 0.5 and min(image.shape[:2]) >= 2:
            image, a, b = halve(image), 2 * a, b + a * (0.5 + 0.5j)
    doubled = Similarity(2 * a, 2 * b + (0.5 + 0.5j)).matrix()
    size = (2 * width, 2 * height)
    return halve(cv2.warpAffine(image, doubled, size, borderMode=cv2.BORDER_REPLICATE))


def cut_chip(image: Grey, landmarks: Points) -> Chip:
    """The 46x56 chip of the face with these five landmarks."""
    return cut_patch(image, fit_similarity(landmarks, CHIP_LANDMARKS), CHIP_WIDTH, CHIP_HEIGHT)


def resize_to_chip(image: Grey) -> Chip:
    """The chip of a picture that is already cropped to the face."""
    return cv2.resize(image, (CHIP_WIDTH, CHIP_HEIGHT), interpolation=cv2.INTER_AREA)

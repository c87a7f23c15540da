"""A lesson's face as a chip, the way that a door's camera might give it."""

import cv2
import numpy as np
from numpy.random import Generator

from fisherd.vision.align import CHIP_LANDMARKS, cut_chip
from training import spoil
from training.head import lit, turned
from training.lessons import FRONTAL, mirrored, nose_offset


def _cut_short(rng: Generator, patch: np.ndarray) -> np.ndarray:
    """As where the picture ends close to the face, and its edge is repeated."""
    top, bottom, left, right = (rng.uniform(0, (38, 22, 26, 26)) * (rng.random(4) < 0.6)).astype(
        int
    )
    inner = patch[top : patch.shape[0] - bottom, left : patch.shape[1] - right]
    return cv2.copyMakeBorder(inner, top, bottom, left, right, cv2.BORDER_REPLICATE)


def camera_chip(
    rng: Generator, patch: np.ndarray, landmarks: np.ndarray, turn_share: float = 0.0
) -> np.ndarray:
    """With another camera, in other light, and with a less exact detector."""
    if rng.random() < 0.5:
        patch, landmarks = mirrored(patch, landmarks)
    is_frontal = abs(nose_offset(landmarks)) < FRONTAL
    if is_frontal and rng.random() < 0.3:
        patch = lit(rng, patch)
    if is_frontal and rng.random() < turn_share:
        patch, landmarks = turned(rng, patch, landmarks)
    if rng.random() < 0.1:
        patch = _cut_short(rng, patch)
    error = rng.normal(0, rng.uniform(0.2, 1.3), (5, 2)) + rng.normal(0, 0.4, 2)
    chip = cut_chip(patch, landmarks + error @ [1, 1j]).astype(np.float32)
    if rng.random() < 0.06:
        chip = spoil.add_glasses(rng, chip, CHIP_LANDMARKS)
    if rng.random() < 0.06:
        chip = spoil.cover(rng, chip, CHIP_LANDMARKS, chip[::-1])
    if rng.random() < 0.6:
        chip = spoil.relight(rng, chip)
    if rng.random() < 0.35:
        chip = spoil.blur(rng, chip, 0.3 + 1.4 * rng.random() ** 2)
    if rng.random() < 0.3:
        chip = spoil.add_noise(rng, chip, rng.uniform(0, 0.15) * chip.std())
    return spoil.to_bytes(rng, chip, jpeg_share=0.15)

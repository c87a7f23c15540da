"""Simulated cameras and poor views. Each takes a float32 picture with a face of 80 pixels in it."""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from fisherd.vision.align import Similarity, cut_patch, fit_similarity
from fisherd.vision.detect import Detector
from training import spoil
from training.head import turned
from training.lessons import PATCH_HEIGHT, PATCH_LANDMARKS, PATCH_WIDTH, central

SIDE, FACE_SIZE = 128, 80
_MIDDLE = SIDE / 2 * (1 + 1j)

Effect = Callable[[Generator, np.ndarray, np.ndarray], np.ndarray]  # also given the landmarks


class Subject(NamedTuple):
    image: np.ndarray
    landmarks: np.ndarray
    to_picture: Similarity


def subject_of(image: np.ndarray, detector: Detector) -> Subject | None:
    """The most central face of a portrait."""
    if not (face := central(detector.detect(image), image)):
        return None
    scale = FACE_SIZE / face.box.size
    return Subject(image, face.landmarks, Similarity(scale, _MIDDLE - scale * face.box.centre))


def take(rng: Generator, subject: Subject, effect: Effect, *, again: bool = False) -> np.ndarray:
    """A grey picture of the subject. Taken `again`, the light has changed."""
    sway, (a, b) = np.exp(complex(*rng.normal(0, 0.04, 2))), subject.to_picture
    to_picture = Similarity(a * sway, (b - _MIDDLE) * sway + _MIDDLE)
    picture = cut_patch(subject.image, to_picture, SIDE, SIDE).astype(np.float32)
    picture = spoil.relight(rng, picture) if again else picture
    picture = effect(rng, picture, to_picture.apply(subject.landmarks))
    return spoil.to_bytes(rng, picture, jpeg_share=0.5)


def _unchanged(rng: Generator, picture: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    return picture


def _webcam(rng: Generator, picture: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    """From below, lit from one side, soft and noisy."""
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32) * SIDE
    leaning = corners + np.array([[0.06, 0], [-0.06, 0], [0.04, 0], [-0.04, 0]], np.float32) * SIDE
    tilt = cv2.getPerspectiveTransform(corners, leaning)
    picture = cv2.warpPerspective(picture, tilt, picture.shape, borderMode=cv2.BORDER_REPLICATE)
    picture = 200 * (picture / 255) ** 1.3 * np.linspace(0.55, 1.2, SIDE, dtype=np.float32) + 15
    return spoil.add_noise(rng, cv2.GaussianBlur(picture, (0, 0), 1.1), 3)


def _booth(rng: Generator, picture: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    """One lamp overhead puts the same shadows on everyone: in the eyes, under nose and lip."""
    pixels = np.arange(SIDE) + 1j * np.arange(SIDE)[:, None]
    light = np.linspace(1.3, 0.55, SIDE)[:, None] * np.ones(SIDE)
    shadows = (*landmarks[:2], landmarks[2] + 8j, landmarks[3:].mean() + 10j)
    for centre, depth, high in zip(shadows, (0.5, 0.5, 0.5, 0.35), (9, 9, 4, 4), strict=True):
        away = pixels - centre
        light *= 1 - depth * np.exp(-((away.real / 14) ** 2) - (away.imag / high) ** 2)
    return cv2.GaussianBlur((picture * light).astype(np.float32), (0, 0), 0.8)


def _low_resolution(rng: Generator, picture: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    """A close crop of 64 pixels, from footage that often had fewer."""
    small = cv2.resize(picture[14:114, 14:114], (64, 64), interpolation=cv2.INTER_AREA)
    return spoil.blur(rng, spoil.relight(rng, small), rng.uniform(0.4, 1.5))


def _turned(rng: Generator, picture: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    to_patch = fit_similarity(landmarks, PATCH_LANDMARKS)
    patch = cut_patch(picture, to_patch, PATCH_WIDTH, PATCH_HEIGHT)
    patch, _ = turned(rng, patch, to_patch.apply(landmarks))
    return cv2.copyMakeBorder(patch, *[14] * 4, cv2.BORDER_REPLICATE)


def _masked(rng: Generator, picture: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    return spoil.cover(rng, picture, landmarks, picture[::-1], masks_only=True)


def _cut(rng: Generator, picture: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    lost = int(rng.integers(24, 60))
    kept = np.s_[lost:] if rng.random() < 0.5 else np.s_[:-lost]
    return picture[kept] if rng.random() < 0.5 else picture[:, kept]


def _ruined(rng: Generator, picture: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    """Blurred, dark, burnt out, far away or partly hidden, up to where nothing is left."""
    match rng.integers(5):
        case 0:
            return spoil.blur(rng, picture, rng.uniform(1.5, 6))
        case 1:
            return spoil.add_noise(rng, picture * rng.uniform(0.04, 0.3), rng.uniform(0.5, 6))
        case 2:
            return picture * rng.uniform(1.5, 3.5)
        case 3:
            return cv2.resize(picture, (rng.integers(34, 60),) * 2, interpolation=cv2.INTER_AREA)
    return spoil.cover(rng, picture, landmarks, picture[::-1])


# A camera takes the enrolment photos too. A poor view befalls only the visits.
CAMERAS: dict[str, Effect] = {
    "plain": _unchanged,
    "webcam": _webcam,
    "booth": _booth,
    "low-res": _low_resolution,
}
POOR_VIEWS: dict[str, Effect] = {
    "turned": _turned,
    "masked": _masked,
    "cut": _cut,
    "ruined": _ruined,
}

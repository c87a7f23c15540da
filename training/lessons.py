"""Faces paired with the teacher's features: the real ones, and new ones blended from them."""

import pickle
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from rich.progress import track

from fisherd.vision.align import Similarity, cut_patch, fit_similarity
from training.labels import Labelled
from training.teachers import INTEL_LANDMARKS, IntelFeatures

# The teacher's 128x128 crop with room around it for the chip and for jitter.
CANVAS_WIDTH, CANVAS_HEIGHT = 144, 160
CANVAS_LANDMARKS = INTEL_LANDMARKS + (8 + 4j)
TO_PATCH = Similarity(0.625, -0.1875 * (1 + 1j))  # what cv2.resize does to pixel centres
PATCH_SIZE = (90, 100)


@dataclass
class Lessons:
    patches: np.ndarray  # (n, 100, 90) grey
    landmarks: np.ndarray  # (n, 5)
    targets: np.ndarray  # (n, 256)
    real: int  # how many, at the start, are real faces


def _canvas(face: Labelled) -> tuple[np.ndarray, np.ndarray]:
    landmarks = (face.landmarks[0] + 0.5 + 0.5j) / face.scale - 0.5 - 0.5j
    to_canvas = fit_similarity(landmarks, CANVAS_LANDMARKS)
    canvas = cut_patch(cv2.imread(str(face.entry.path)), to_canvas, CANVAS_WIDTH, CANVAS_HEIGHT)
    return canvas, to_canvas.apply(landmarks)


def _blend(
    rng: Generator, one: tuple[np.ndarray, np.ndarray], other: tuple[np.ndarray, np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """A face that does not exist: a morph, or one's eyes over another's mouth; then stretched."""
    rows = np.arange(CANVAS_HEIGHT, dtype=np.float32)
    if rng.random() < 0.4:
        share = np.full_like(rows, rng.uniform(0.3, 0.7))
    else:
        share = 1 / (1 + np.exp((rows - rng.uniform(72, 100)) / rng.uniform(3, 8)))
    middle = np.s_[60:110, 50:95]
    tone = np.add(cv2.mean(one[0][middle]), 1) / np.add(cv2.mean(other[0][middle]), 1)
    weights = np.repeat(share[:, None], CANVAS_WIDTH, axis=1)
    toned = cv2.multiply(other[0], tuple(tone), dtype=cv2.CV_8U)
    canvas = cv2.blendLinear(one[0], toned, weights, 1 - weights)
    at_marks = np.interp(one[1].imag, rows, share)
    landmarks = at_marks * one[1] + (1 - at_marks) * other[1]
    wide = np.exp(rng.normal(0, 0.04))
    shift = CANVAS_WIDTH / 2 * (1 - wide)
    stretch = np.array([[wide, 0, shift], [0, 1, 0]])
    canvas = cv2.warpAffine(canvas, stretch, canvas.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)
    return canvas, landmarks.real * wide + shift + 1j * landmarks.imag


def _make(faces: list[Labelled], teacher: IntelFeatures, blends: int, rng: Generator) -> Lessons:
    canvases = [_canvas(face) for face in track(faces, "Aligning")]
    # Partners come from one set and look the same way, so that their features line up.
    turn = [marks[2].real - marks[:2].real.mean() for _, marks in canvases]
    order = np.lexsort((turn, [face.entry.set_name for face in faces]))
    total = len(faces) + blends
    patches = np.empty((total, *PATCH_SIZE[::-1]), np.uint8)
    lessons = Lessons(
        patches, np.empty((total, 5), complex), np.empty((total, 256), "f"), len(faces)
    )
    for i in track(range(total), "Asking the teacher"):
        if i < len(faces):
            canvas, landmarks = canvases[i]
        else:
            place = i % len(faces)
            partner = np.clip(place + rng.integers(-150, 150), 0, len(faces) - 1)
            canvas, landmarks = _blend(rng, canvases[order[place]], canvases[order[partner]])
        grey = cv2.cvtColor(canvas, cv2.COLOR_BGR2GRAY)
        patches[i] = cv2.resize(grey, PATCH_SIZE, interpolation=cv2.INTER_AREA)
        lessons.landmarks[i] = TO_PATCH.apply(landmarks)
        lessons.targets[i] = teacher(canvas, landmarks)
    photos_of = defaultdict(list)
    for i, face in enumerate(faces):
        photos_of[face.entry.person].append(i)
    for photos in photos_of.values():  # a person's mean is a cleaner signal than one photo
        lessons.targets[photos] = (lessons.targets[photos] + lessons.targets[photos].mean(0)) / 2
    return lessons


def lessons_from(
    faces: list[Labelled], teachers: Path, work: Path, blends: int, seed: int
) -> Lessons:
    cache = work / f"lessons-{blends}-{seed}.pickle"
    if not cache.exists():
        made = _make(faces, IntelFeatures(teachers), blends, np.random.default_rng(seed))
        with cache.with_suffix(".part").open("wb") as file:
            pickle.dump(made, file, protocol=5)
        cache.with_suffix(".part").replace(cache)
    with cache.open("rb") as file:
        return pickle.load(file)

"""Faces paired with the teacher's features: the real ones, and new ones blended from them."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from rich.progress import track

from fisherd.domain import SURELY_A_FACE, Face
from fisherd.vision.align import cut_patch, fit_similarity
from fisherd.vision.detect import Detector
from training.cache import cached
from training.sets import PORTRAIT_SETS, Entry, Split, entries
from training.teachers import INTEL_LANDMARKS, MIRRORED_LANDMARKS, IntelFeatures

# The teacher's crop at five eighths of its size, with room around it for the chip and for jitter.
PATCH_WIDTH, PATCH_HEIGHT = 90, 100
PATCH_LANDMARKS = 0.625 * (INTEL_LANDMARKS + (7.7 + 3.7j))
MOST_PHOTOS = 40  # of one person
LEAST_SCENE_FACE = 44  # pixels
FRONTAL, PROFILE = (
    4.5,
    9.0,
)  # where `nose_offset` passes from a frontal face to a turned one, and on


@dataclass
class Lessons:
    patches: np.ndarray  # (n, 100, 90) grey
    landmarks: np.ndarray  # (n, 5)
    targets: np.ndarray  # (n, 256)
    sets: np.ndarray  # (n,) the name of the set that each face is from
    persons: np.ndarray  # (n,)

    @classmethod
    def of(cls, rows: list[tuple]) -> "Lessons":
        return cls(*(np.array(column) for column in zip(*rows, strict=True)))


def nose_offset(landmarks: np.ndarray) -> np.ndarray:
    """How far the nose lies right of the eyes' middle, in pixels of the patch."""
    return landmarks[..., 2].real - landmarks[..., :2].real.mean(axis=-1)


def central(faces: list[Face], grey: np.ndarray) -> Face | None:
    middle = complex(*grey.shape[::-1]) / 2
    return min(faces, key=lambda face: abs(face.box.centre - middle) / face.box.size, default=None)


def _real(detector: Detector, teacher: IntelFeatures, entry: Entry) -> list[tuple]:
    """A row of `Lessons` for a portrait's subject, or for each large face of a scene."""
    bgr = cv2.imread(str(entry.path))
    grey = cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY)
    faces = detector.detect(grey)
    if entry.set_name == "wider":
        faces = [f for f in faces if f.box.size >= LEAST_SCENE_FACE and f.blur < 1]
        faces = [f for f in faces if f.confidence >= SURELY_A_FACE]
    else:
        faces = [central(faces, grey)] if faces else []
    rows = []
    for number, face in enumerate(faces):
        to_patch = fit_similarity(face.landmarks, PATCH_LANDMARKS)
        patch = cut_patch(grey, to_patch, PATCH_WIDTH, PATCH_HEIGHT)
        landmarks = to_patch.apply(face.landmarks)
        # The pupil sees no colour, so half of the target is from a grey picture.
        target = teacher(bgr, face.landmarks) + teacher(*mirrored(patch, landmarks))
        rows.append((patch, landmarks, target / 2, entry.set_name, f"{entry.person} {number}"))
    return rows


def mirrored(patch: np.ndarray, landmarks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return cv2.flip(patch, 1), patch.shape[1] - 1 - landmarks[MIRRORED_LANDMARKS].conj()


def _blend(rng: Generator, real: Lessons, one: int, other: int) -> tuple[np.ndarray, np.ndarray]:
    """A face that does not exist: a morph, or one's eyes over another's mouth; then stretched."""
    rows = np.arange(PATCH_HEIGHT, dtype=np.float32)
    if rng.random() < 0.4:
        share = np.full_like(rows, rng.uniform(0.3, 0.7))
    else:
        share = 1 / (1 + np.exp((rows - rng.uniform(45, 62)) / rng.uniform(2, 5)))
    upper, lower = real.patches[[one, other]].astype(np.float32)
    middle = np.s_[38:69, 31:59]
    lower *= (upper[middle].mean() + 1) / (lower[middle].mean() + 1)
    patch = (lower + share[:, None] * (upper - lower)).clip(0, 255).astype(np.uint8)
    at_marks = np.interp(real.landmarks[one].imag, rows, share)
    landmarks = at_marks * real.landmarks[one] + (1 - at_marks) * real.landmarks[other]
    wide = np.exp(rng.normal(0, 0.04))
    shift = PATCH_WIDTH / 2 * (1 - wide)
    stretch = np.array([[wide, 0, shift], [0, 1, 0]])
    patch = cv2.warpAffine(patch, stretch, patch.shape[::-1], borderMode=cv2.BORDER_REPLICATE)
    return patch, landmarks.real * wide + shift + 1j * landmarks.imag


def real_lessons(pictures: Path, teachers: Path, work: Path, split: Split) -> Lessons:
    """The faces of one split, as fisherd's own detector finds them."""

    def make() -> Lessons:
        names = (*PORTRAIT_SETS, "wider") if split == "train" else ("lfw", "cfp")
        photos_of: dict[str, list[Entry]] = {}
        for entry in (e for name in names for e in entries(pictures, name) if e.split == split):
            photos_of.setdefault(entry.person, []).append(entry)
        todo = [e for own in photos_of.values() for e in own[:: -(-len(own) // MOST_PHOTOS)]]
        with ThreadPoolExecutor(2) as pool:
            found = pool.map(partial(_real, Detector(), IntelFeatures(teachers)), todo)
            return Lessons.of([r for rows in track(found, "Real faces", len(todo)) for r in rows])

    return cached(work / f"lessons-{split}.pickle", make)


def blended_lessons(real: Lessons, teachers: Path, work: Path, count: int, seed: int) -> Lessons:
    def make() -> Lessons:
        rng, teacher, rows = np.random.default_rng(seed), IntelFeatures(teachers), []
        # Partners come from one set and look the same way, so that their features line up.
        order = np.lexsort((nose_offset(real.landmarks), real.sets))
        for number in track(range(count), "Blended faces"):
            place = rng.integers(len(order))
            partner = np.clip(place + rng.integers(-150, 150), 0, len(order) - 1)
            patch, landmarks = _blend(rng, real, order[place], order[partner])
            rows.append((patch, landmarks, teacher(patch, landmarks), "blends", f"blend {number}"))
        return Lessons.of(rows)

    return cached(work / f"blends-{count}-{seed}.pickle", make)

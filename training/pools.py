"""Groups of people from the `tune` split, as simulated cameras would see them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from fisherd.domain import Frame, View
from fisherd.media import pictures
from fisherd.vision.align import Similarity, cut_patch
from fisherd.vision.detect import Detector
from fisherd.vision.quality import view_of
from training import spoil
from training.sets import Entry, entries

SITTING = 5  # photos made from one, for people who have no others
Camera = Callable[[Generator, np.ndarray], np.ndarray]


@dataclass
class Pool:
    name: str
    persons: np.ndarray
    views: list[View]
    one_sitting: bool  # then a person's photos say nothing about how well they are named later


def _webcam(rng: Generator, patch: np.ndarray) -> np.ndarray:
    """From below, lit from one side, soft and noisy."""
    side = len(patch)
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32) * side
    leaning = corners + np.array([[0.06, 0], [-0.06, 0], [0.04, 0], [-0.04, 0]], np.float32) * side
    tilt = cv2.getPerspectiveTransform(corners, leaning)
    patch = cv2.warpPerspective(patch, tilt, patch.shape, borderMode=cv2.BORDER_REPLICATE)
    patch = 200 * (patch / 255) ** 1.3 * np.linspace(0.55, 1.2, side, dtype=np.float32) + 15
    return spoil.add_noise(rng, cv2.GaussianBlur(patch, (0, 0), 1.1), 3)


def _low_resolution(rng: Generator, patch: np.ndarray) -> np.ndarray:
    return cv2.GaussianBlur(cv2.resize(patch, (72, 72), interpolation=cv2.INTER_AREA), (0, 0), 0.8)


CAMERAS: dict[str, Camera] = {
    "": lambda rng, patch: patch,
    " webcam": _webcam,
    " low-res": _low_resolution,
}


def _groups(folder: Path) -> Iterator[tuple[str, list[Entry], bool]]:
    def tuning(name: str) -> list[Entry]:
        return [entry for entry in entries(folder, name) if entry.split == "tune"]

    yield "lfw", tuning("lfw"), False
    yield "cfp", [e for e in tuning("cfp") if e.path.parent.name == "frontal"], False
    # All-Age-Faces numbers its women first.
    aaf, scut, utk = tuning("aaf"), tuning("scut"), tuning("utk")
    for name, is_woman, prefix in (("women", True, "AF"), ("men", False, "AM")):
        own = [e for e in aaf if (int(e.path.name[:5]) <= 7380) == is_woman]
        yield f"East Asian {name}", own + [e for e in scut if e.path.name.startswith(prefix)], True
    yield "Black", [e for e in utk if e.path.name.split("_")[2] == "1"], True
    yield "Indian", [e for e in utk if e.path.name.split("_")[2] == "3"], True
    yield "children", [e for e in utk if int(e.path.name.split("_")[0]) < 10], True
    yield "generated", tuning("generated"), True


def pools(folder: Path, seed: int) -> Iterator[Pool]:
    rng, detector = np.random.default_rng(seed), Detector()
    for name, group, one_sitting in _groups(folder):
        subjects = []
        for entry in group:
            image = pictures.read(entry.path).image
            middle = complex(*image.shape[::-1]) / 2
            if faces := detector.detect(image):
                box = min(
                    (face.box for face in faces), key=lambda b: abs(b.centre - middle) / b.size
                )
                subjects.append((entry.person, image, box))
        for suffix, camera in CAMERAS.items():
            pool = Pool(name + suffix, np.empty(0), [], one_sitting)
            persons = []
            for person, image, box in subjects:
                for _ in range(SITTING if one_sitting else 1):
                    a = 80 / box.size * np.exp(complex(*rng.normal(0, 0.05, 2)))
                    patch = cut_patch(
                        image, Similarity(a, 64 + 64j - a * box.centre), 128, 128
                    ).astype("f")
                    patch = spoil.relight(rng, patch) if one_sitting else patch
                    frame = Frame(spoil.to_bytes(rng, camera(rng, patch), jpeg_share=bool(suffix)))
                    if faces := detector.detect(frame.image):
                        persons.append(person)
                        pool.views.append(view_of(frame, faces[0]))
            pool.persons = np.unique(persons, return_inverse=True)[1]
            yield pool

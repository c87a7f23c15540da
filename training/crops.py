"""Random views of the labelled pictures, with the answers that each stage should give."""

import cmath
from dataclasses import dataclass
from typing import TypeVar

import cv2
import numpy as np
from numpy.random import Generator

from fisherd.vision.align import Similarity, cut_patch
from fisherd.vision.geometry import (
    CHECKER_CENTRE,
    CHECKER_FACE_SIZE,
    CHECKER_SIDE,
    CHECKER_UNIT,
    FINDER_FACE_SIZE,
    FINDER_STRIDE,
    Pose,
    finder_input,
    tilt_of,
)
from training import spoil
from training.labels import Labelled
from training.teachers import MIRRORED_LANDMARKS

FINDER_SIDE = 112
SMALLEST, LARGEST = 13, 76  # face sizes that the finder answers for; the pyramid does the rest
_CELLS = np.arange(FINDER_SIDE // FINDER_STRIDE) * FINDER_STRIDE + (FINDER_STRIDE - 1) / 2
CELL_CENTRES = _CELLS[None, :] + 1j * _CELLS[:, None]

Face = tuple[Labelled, int]
T = TypeVar("T")


def centres_and_sizes(picture: Labelled) -> tuple[np.ndarray, np.ndarray]:
    x, y, width, height = picture.boxes.T
    return x + width / 2 + 1j * (y + height / 2), np.sqrt(width * height)


@dataclass
class Material:
    portraits: list[Face]
    scene_faces: list[Face]
    scenes: list[Labelled]
    rooms: list[Labelled]

    @classmethod
    def of(cls, portraits: list[Labelled], scenes: list[Labelled]) -> "Material":
        scene_faces = []
        for scene in scenes:
            # Where the teacher saw nothing, only a large face is a fair example.
            sizes, seen = centres_and_sizes(scene)[1], np.isfinite(scene.landmarks[:, 0])
            fair = scene.certain & (sizes >= np.where(seen, 26, 38))
            # Large, partly hidden faces are rare, and are the ones that get missed.
            repeats = fair * (1 + (sizes >= 38) * (1 + (scene.covered != 0)))
            scene_faces += [(scene, i) for i in np.repeat(np.arange(len(fair)), repeats)]
        rooms = [scene for scene in scenes if not len(scene.boxes)]
        subjects = [(portrait, 0) for portrait in portraits if portrait.boxes[0, 3] >= 36]
        return cls(subjects, scene_faces, scenes, rooms)


def pick(rng: Generator, choices: list[T]) -> T:
    return choices[rng.integers(len(choices))]


def _turn(rng: Generator) -> float:
    return rng.uniform(-0.7, 0.7) if rng.random() < 0.3 else rng.normal(0, 0.07)


def _background(rng: Generator, scenes: list[Labelled]) -> tuple[Labelled, Similarity]:
    scene = pick(rng, scenes)
    a = cmath.rect(np.exp(rng.uniform(np.log(0.14), np.log(1.2))), _turn(rng))
    centre = complex(*(rng.uniform(0.1, 0.9, 2) * scene.grey.shape[::-1]))
    return scene, Similarity(a, FINDER_SIDE / 2 * (1 + 1j) - a * centre)


def finder_example(rng: Generator, material: Material) -> tuple[np.ndarray, np.ndarray]:
    """The finder's input, and a map of: 1, 0 or NaN; the step to the centre; log size; tilt."""
    kind = rng.random()
    if kind < 0.2:
        picture, view = _background(rng, material.scenes)
    else:
        picture, i = pick(rng, material.scene_faces if kind < 0.68 else material.portraits)
        centre, size = (values[i] for values in centres_and_sizes(picture))
        wanted = np.exp(rng.uniform(np.log(SMALLEST), np.log(min(LARGEST, 1.3 * size))))
        a = cmath.rect(wanted / size, _turn(rng))
        place = rng.uniform(0.3 * wanted, FINDER_SIDE - 0.3 * wanted, 2)
        view = Similarity(a, complex(*place) - a * centre)
    patch = cut_patch(picture.grey, view, FINDER_SIDE, FINDER_SIDE).astype(np.float32)
    if kind >= 0.75:  # in a room, or the portrait's own edge would give the face away
        room, anywhere = _background(rng, material.rooms)
        inside = cv2.warpAffine(np.ones_like(picture.grey), view.matrix(), patch.shape)
        patch = np.where(inside, patch, cut_patch(room.grey, anywhere, *patch.shape))
    centres, sizes = centres_and_sizes(picture)
    centres, sizes = view.apply(centres), sizes * abs(view.a)
    target = np.full((5, *CELL_CENTRES.shape), np.nan, np.float32)
    target[0] = 0
    near = np.abs(centres - FINDER_SIDE / 2 * (1 + 1j)) < 0.75 * FINDER_SIDE + sizes / 2
    for i in sorted(np.flatnonzero(near & (sizes > 7) & (sizes < 130)), key=lambda i: sizes[i]):
        step = centres[i] - CELL_CENTRES
        distance = np.abs(step)
        target[0, (distance < max(9, 0.35 * sizes[i])) & (target[0] != 1)] = np.nan
        if picture.certain[i] and SMALLEST - 1 <= sizes[i] <= LARGEST + 1:
            landmarks = view.apply(picture.landmarks[i])
            on = distance < max(5.7, 0.15 * sizes[i])
            whole = [[1], [np.log(sizes[i] / FINDER_FACE_SIZE)], [tilt_of(landmarks)]]
            target[1:3, on] = np.array([step.real[on], step.imag[on]]) / FINDER_STRIDE
            for channel, value in zip((0, 3, 4), whole, strict=True):
                target[channel, on] = value
            if np.isfinite(landmarks[0]) and sizes[i] > 18 and rng.random() < 0.12:
                patch = spoil.cover(rng, patch, landmarks, patch[::-1])
    if rng.random() < 0.5:
        patch = spoil.relight(rng, patch)
    if rng.random() < 0.15:
        patch = spoil.blur(rng, patch, rng.uniform(0.3, 1.0))
    if rng.random() < 0.3:
        patch *= np.exp(rng.uniform(-2.3, 0.7))
    if rng.random() < 0.2:
        patch = spoil.add_noise(rng, patch, rng.uniform(0, 0.15) * patch.std())
    grey = spoil.to_bytes(rng, patch, jpeg_share=0.05)
    if rng.random() < 0.5:
        grey, target = (
            grey[:, ::-1],
            target[:, :, ::-1] * np.array([1, -1, 1, 1, -1])[:, None, None],
        )
    return finder_input(np.ascontiguousarray(grey)), target


def _off_target(rng: Generator, pose: Pose, amount: float) -> Pose:
    x, y, size, tilt = rng.normal(0, amount, 4)
    return Pose(
        pose.centre + 0.07 * pose.size * complex(x, y),
        pose.size * np.exp(0.12 * size),
        pose.tilt + 0.17 * tilt,
    )


def _weather(rng: Generator, patch: np.ndarray) -> tuple[np.ndarray, float, float]:
    """The patch through a poor camera; the blur added, and the noise as a share of contrast."""
    blur = noise = 0.0
    if rng.random() < 0.6:
        patch = spoil.relight(rng, patch)
    if rng.random() < 0.4:
        blur = rng.uniform(0.25, 1.2) if rng.random() < 0.65 else rng.uniform(1.2, 2.6)
        patch = spoil.blur(rng, patch, blur)
    if rng.random() < 0.2:
        patch = np.minimum(patch * np.exp(rng.uniform(-2.3, 0.8)), 255)
    if rng.random() < 0.3:
        noise = 0.6 * rng.random() ** 2
        patch = spoil.add_noise(rng, patch, noise * patch[8:40, 10:38].std())
    return spoil.to_bytes(rng, patch, jpeg_share=0.15), blur, noise


def checker_example(
    rng: Generator, material: Material, mistakes: list[tuple[Labelled, Pose]]
) -> tuple[np.ndarray, np.ndarray]:
    """The checker's input and its 18 answers, NaN where unknown."""
    target = np.full(18, np.nan, np.float32)
    kind = rng.random()
    if kind < 0.36:
        picture, pose = pick(rng, mistakes)
        view = _off_target(rng, pose, 0.5).to_checker()
        patch = cut_patch(picture.grey, view, CHECKER_SIDE, CHECKER_SIDE).astype(np.float32)
        target[0] = 0
        return _weather(rng, patch[:, :: rng.choice([1, -1])].copy())[0], target
    is_portrait = kind >= 0.6
    picture, i = pick(rng, material.portraits if is_portrait else material.scene_faces)
    centre, size = (values[i] for values in centres_and_sizes(picture))
    tilt = np.nan_to_num(tilt_of(picture.landmarks[i]))
    view = _off_target(rng, Pose(centre, size, tilt), rng.uniform(0.3, 1.2)).to_checker()
    grey = picture.grey
    if is_portrait and rng.random() < 0.15:  # a face that fills its picture
        reach = size * rng.uniform(0.4, 0.7, 4)
        left, top = (max(int(v), 0) for v in (centre.real - reach[0], centre.imag - reach[1]))
        grey = grey[top : int(centre.imag + reach[2]), left : int(centre.real + reach[3])]
        shifted = Similarity(view.a, view.b + view.a * complex(left, top))
    else:
        shifted = view
    patch = cut_patch(grey, shifted, CHECKER_SIDE, CHECKER_SIDE).astype(np.float32)
    points = view.apply(np.append(centre, picture.landmarks[i]))
    if rng.random() < 0.5:
        order = [0, *np.add(MIRRORED_LANDMARKS, 1)]
        patch, points = patch[:, ::-1].copy(), CHECKER_SIDE - 1 - points[order].conj()
    target[:2] = 1, picture.covered[i]
    if is_portrait and rng.random() < 0.08:
        patch = spoil.add_glasses(rng, patch, points[1:])
    if np.isfinite(points[1]) and rng.random() < 0.17:
        scene, anywhere = _background(rng, material.scenes)
        texture = cut_patch(scene.grey, anywhere, CHECKER_SIDE, CHECKER_SIDE).astype(np.float32)
        patch, target[1] = spoil.cover(rng, patch, points[1:], texture), 1
    if is_portrait or size > 50 or rng.random() < 0.3:
        grey, blur, noise = _weather(rng, patch)
    else:  # poor enough as it is
        grey, blur, noise = patch.astype(np.uint8), 0.0, 0.0
    # Much of these two sets is blurred already, by an unknown amount.
    if blur > 1.2 or (size > 50 and picture.entry.set_name not in ("utk", "ytf")):
        target[2] = blur
    target[3] = 3 * noise
    target[4:6] = np.log(picture.boxes[i, 2:] * abs(view.a) / CHECKER_FACE_SIZE)
    target[6:] = ((points - CHECKER_CENTRE) / CHECKER_UNIT).view(float)
    return grey, target

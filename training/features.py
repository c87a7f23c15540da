"""Train the `builtin` features: a small network on the chip that imitates Intel's."""

from functools import partial

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from fisherd.vision.align import CHIP_LANDMARKS, cut_chip
from training import spoil
from training.export import export
from training.fit import command_line, fit
from training.labels import labelled
from training.lessons import Lessons, lessons_from
from training.networks import Features
from training.sets import PORTRAIT_SETS
from training.teachers import MIRRORED_LANDMARKS

BATCH = 256
REAL_SHARE = 0.55


def camera_chip(rng: Generator, patch: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    """The chip as another camera, in other light, with a less exact detector, might give it."""
    if rng.random() < 0.5:
        patch, landmarks = patch[:, ::-1], patch.shape[1] - 1 - landmarks[MIRRORED_LANDMARKS].conj()
    error = rng.normal(0, rng.uniform(0.3, 1.5), (5, 2)) + rng.normal(0, 0.5, 2)
    chip = cut_chip(np.ascontiguousarray(patch), landmarks + error @ [1, 1j]).astype(np.float32)
    if rng.random() < 0.06:
        chip = spoil.add_glasses(rng, chip, CHIP_LANDMARKS)
    if rng.random() < 0.7:
        chip = spoil.relight(rng, chip)
    if rng.random() < 0.3:
        chip = spoil.blur(rng, chip, rng.uniform(0.3, 1.1))
    if rng.random() < 0.3:
        chip = spoil.add_noise(rng, chip, rng.uniform(0, 0.14) * chip.std())
    return spoil.to_bytes(rng, chip, jpeg_share=0.12)


def draw(lessons: Lessons, weights: np.ndarray, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    picks = np.searchsorted(weights, rng.random(BATCH) * weights[-1])
    chips = [camera_chip(rng, lessons.patches[i], lessons.landmarks[i]) for i in picks]
    return np.stack(chips), lessons.targets[picks]


def loss(output: Tensor, targets: Tensor) -> dict[str, Tensor]:
    return {"distance": 1 - torch.cosine_similarity(output, targets).mean()}


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--steps", type=int, default=16000)
    parser.add_argument("--blends", type=int, default=110000)
    args = parser.parse_args()
    faces = [
        face
        for name in PORTRAIT_SETS
        for face in labelled(args.pictures, args.teachers, args.work, name)
        if face.entry.split == "train"
    ]
    lessons = lessons_from(faces, args.teachers, args.work, args.blends, args.seed)
    # Sets that repeat their people would otherwise teach those few faces by heart.
    _, person, photos = np.unique(
        [face.entry.person for face in faces], return_inverse=True, return_counts=True
    )
    real = np.minimum(1, np.sqrt(8 / photos[person]))
    blended = np.full(args.blends, (1 - REAL_SHARE) / max(args.blends, 1))
    weights = np.concatenate([REAL_SHARE * real / real.sum(), blended]).cumsum()
    del faces
    lessons.targets -= lessons.targets[: lessons.real].mean(axis=0)
    torch.manual_seed(args.seed)
    network = Features()
    checkpoint = args.work / "features.pt"
    batches = partial(draw, lessons, weights)
    fit(network, batches, loss, args.steps, args.seed, checkpoint)
    export(network, batches, args.output / "features.onnx", exact_head=False)


if __name__ == "__main__":
    main()

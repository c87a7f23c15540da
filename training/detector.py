"""Train the detector: first the finder, then the checker on the finder's mistakes."""

from collections.abc import Callable
from functools import partial

import cv2
import numpy as np
import torch
from numpy.random import Generator
from rich.progress import track
from torch import Tensor
from torch.nn import functional

from fisherd.vision import finder
from fisherd.vision.geometry import Pose
from training import crops
from training.export import export
from training.fit import command_line, fit
from training.labels import Labelled, labelled
from training.networks import Checker, Finder
from training.sets import PORTRAIT_SETS, SCENE_SETS


def batch(
    example: Callable[[Generator], tuple[np.ndarray, np.ndarray]], size: int, rng: Generator
) -> tuple[np.ndarray, np.ndarray]:
    inputs, targets = zip(*(example(rng) for _ in range(size)), strict=True)
    return np.stack(inputs), np.stack(targets)


def _known_mean(errors: Tensor, targets: Tensor) -> Tensor:
    known = ~targets.isnan()
    return (errors * known).sum() / known.sum().clamp(min=1)


def _distance(output: Tensor, targets: Tensor) -> Tensor:
    errors = functional.smooth_l1_loss(output, targets.nan_to_num(), reduction="none", beta=0.05)
    return _known_mean(errors, targets)


def _surprise(logits: Tensor, targets: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(
        logits, targets.nan_to_num(), reduction="none"
    )


def finder_loss(output: Tensor, targets: Tensor) -> dict[str, Tensor]:
    logits, truth = output[:, 0], targets[:, 0]
    focus = (logits.sigmoid() - truth.nan_to_num()).abs() * ~truth.isnan()
    return {
        "face": (focus * _surprise(logits, truth)).sum() / (truth == 1).sum().clamp(min=1),
        "centre": 0.7 * _distance(output[:, 1:3], targets[:, 1:3]),
        "shape": 1.5 * _distance(output[:, 3:], targets[:, 3:]),
    }


def checker_loss(output: Tensor, targets: Tensor) -> dict[str, Tensor]:
    surprise = _surprise(output[:, :2], targets[:, :2])
    return {
        "face": 2 * surprise[:, 0].mean(),
        "covered": 0.4 * _known_mean(surprise[:, 1], targets[:, 1]),
        "view": 0.6 * _distance(output[:, 2:4], targets[:, 2:4]),
        "box": 0.7 * _distance(output[:, 4:8], targets[:, 4:8]),
        "landmarks": 3 * _distance(output[:, 8:], targets[:, 8:]),
    }


def mistakes_of(find: finder.Finder, pictures: list[Labelled]) -> list[tuple[Labelled, Pose]]:
    """Where the finder, made eager, points at no face."""
    mistakes = []
    for picture in track(pictures, "Collecting the finder's mistakes"):
        centres, sizes = crops.centres_and_sizes(picture)
        for scale in (0.7, 1, 1.5) if picture.entry.set_name in SCENE_SETS else (3,):
            for pose in find(cv2.resize(picture.grey, None, fx=scale, fy=scale), least_logit=-2):
                found = Pose(pose.centre / scale, pose.size / scale, pose.tilt)
                near = np.abs(centres - found.centre) < 0.55 * np.maximum(sizes, found.size)
                if not (near & (np.abs(np.log(sizes / found.size)) < 0.85)).any():
                    mistakes.append((picture, found))
    return mistakes


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--finder-steps", type=int, default=30000)
    parser.add_argument("--checker-steps", type=int, default=16000)
    args = parser.parse_args()
    portraits, scenes = (
        [
            picture
            for name in names
            for picture in labelled(args.pictures, args.teachers, args.work, name)
            if picture.entry.split == "train"
        ]
        for names in (PORTRAIT_SETS, SCENE_SETS)
    )
    material = crops.Material.of(portraits, scenes)

    torch.manual_seed(args.seed)
    first, second = Finder(), Checker()
    draw = partial(batch, partial(crops.finder_example, material=material), 64)
    fit(first, draw, finder_loss, args.finder_steps, args.seed, args.work / "finder.pt")
    export(first, draw, args.output / "finder.onnx", exact_head=True, any_size=True)

    # Enlarged portraits teach that an ear, an eye or a collar is no face.
    mistakes = mistakes_of(finder.Finder(args.output), scenes + portraits[::6])
    print(f"{len(mistakes)} mistakes", flush=True)
    example = partial(crops.checker_example, material=material, mistakes=mistakes)
    draw = partial(batch, example, 192)
    fit(second, draw, checker_loss, args.checker_steps, args.seed, args.work / "checker.pt")
    export(second, draw, args.output / "checker.onnx", exact_head=True)


if __name__ == "__main__":
    main()

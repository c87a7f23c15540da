"""Train the `builtin` features to imitate Intel's network, and to tell people apart."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from fisherd.recognition.lda import class_means
from fisherd.recognition.projection import unit_rows
from fisherd.vision.align import cut_chip
from fisherd.vision.network import Network
from training.chips import camera_chip
from training.export import export
from training.fit import DEVICE, command_line, fit
from training.grow import start_from
from training.lessons import FRONTAL, PROFILE, Lessons, blended_lessons, nose_offset, real_lessons
from training.networks import Features

BATCH = 256
REAL_SHARE = 0.6
# Each output must pick its own target from among this many others, by a margin.
RIVALS, SHARPNESS, MARGIN = 8192, 32.0, 0.3
SAME_PERSON = 0.7  # targets this alike are no rivals: the sets without names repeat some people


@dataclass
class Course:
    """Real and blended faces, with their final targets and how often each is drawn."""

    parts: tuple[Lessons, Lessons]
    targets: np.ndarray
    shares: np.ndarray  # cumulative

    @classmethod
    def of(cls, real: Lessons, blends: Lessons) -> "Course":
        _, person, photos = np.unique(real.persons, return_inverse=True, return_counts=True)
        # A person's mean is a cleaner signal than one photo.
        own = unit_rows(real.targets + class_means(real.targets, person)[person])
        targets = [unit_rows(part - part.mean(axis=0)) for part in (own, blends.targets)]
        # Sets that repeat their people would otherwise teach those few faces by heart.
        weights = np.minimum(1, np.sqrt(8 / photos[person]))
        weights *= 1 + (np.abs(nose_offset(real.landmarks)) > 6)  # truly turned faces are rare
        blended = np.full(len(blends.targets), (1 - REAL_SHARE) / len(blends.targets))
        shares = np.concatenate([REAL_SHARE * weights / weights.sum(), blended]).cumsum()
        return cls((real, blends), np.vstack(targets), shares)

    def draw(self, rng: Generator, turn_share: float) -> tuple[np.ndarray, np.ndarray]:
        """A batch of chips; their targets, followed by the rivals."""
        picks = np.searchsorted(self.shares, rng.random(BATCH + RIVALS) * self.shares[-1])
        real, blends = self.parts
        chips = []
        for pick in picks[:BATCH]:
            part, i = (real, pick) if pick < len(real.sets) else (blends, pick - len(real.sets))
            chips.append(camera_chip(rng, part.patches[i], part.landmarks[i], turn_share))
        return np.stack(chips), self.targets[picks]

    def whitening(self, power: float) -> Tensor:
        """Weighs down the few axes, such as age and sex, on which whole groups differ."""
        variances, axes = np.linalg.eigh(np.cov(self.targets[::4].T))
        matrix = axes * (variances + variances.mean()) ** -power
        return torch.tensor(matrix, dtype=torch.float32, device=DEVICE)


def loss(output: Tensor, targets: Tensor, whitening: Tensor, contrast: float) -> dict[str, Tensor]:
    values, clarity = output[:, :-1], output[:, -1]
    distance = 1 - torch.cosine_similarity(values, targets[:BATCH]).mean()
    values, targets = (functional.normalize(rows @ whitening) for rows in (values, targets))
    own, rivals = targets[:BATCH], targets[BATCH:]
    cosines = (values * own).sum(dim=1)
    others = (values @ rivals.T).masked_fill(own @ rivals.T > SAME_PERSON, -1)
    excess = (SHARPNESS * others).logsumexp(dim=1) - SHARPNESS * (cosines - MARGIN)
    return {
        "distance": distance,
        "contrast": contrast * functional.softplus(excess).mean(),
        "clarity": functional.mse_loss(clarity, cosines.detach()),
    }


def check(path: Path, unseen: Lessons) -> str:
    """On people kept out of training: the share of true pairs that outscore 99.9% of false ones."""
    network, rng = Network(path), np.random.default_rng(0)

    def described(chips: list[np.ndarray]) -> np.ndarray:
        return unit_rows(network(np.array(chips, np.float32)[:, None])[:, :256])

    faces = list(zip(unseen.patches, unseen.landmarks, strict=True))
    clean = described([cut_chip(*face) for face in faces])
    spoilt = described([camera_chip(rng, *face) for face in faces])
    turn = np.abs(nose_offset(unseen.landmarks))
    same, others = unseen.persons[:, None] == unseen.persons, ~np.eye(len(faces), dtype=bool)
    kinds = {
        "frontal": (clean, turn < 4),
        "spoilt": (spoilt, turn < 4),
        "turned": (clean, (turn > FRONTAL) & (turn < PROFILE)),
        "profile": (clean, turn >= PROFILE),
    }
    results = []
    for name, (probes, chosen) in kinds.items():
        pairs = np.ix_(chosen, turn < 4)
        scores = probes[chosen] @ clean[turn < 4].T
        passed = scores[(same & others)[pairs]] > np.quantile(scores[~same[pairs]], 0.999)
        results.append(f"{name} {passed.mean():.1%}")
    return ", ".join(results)


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--steps", type=int, default=16000)
    parser.add_argument("--blends", type=int, default=110000)
    parser.add_argument("--start-from", type=Path, help="a features.onnx, no larger than this one")
    parser.add_argument("--speed", type=float, default=1.0, help="scales the step size")
    parser.add_argument("--turned", type=float, default=0.4, help="share of frontal faces turned")
    parser.add_argument("--contrast", type=float, default=0.1, help="weight of that loss")
    parser.add_argument("--whiten", type=float, default=0.5, help="0 is not at all")
    parser.add_argument("--name", default="features", help="of the checkpoint and the ONNX file")
    args = parser.parse_args()
    real = real_lessons(args.pictures, args.teachers, args.work, "train")
    course = Course.of(
        real, blended_lessons(real, args.teachers, args.work, args.blends, args.seed)
    )
    draw = partial(course.draw, turn_share=args.turned)
    torch.manual_seed(args.seed)
    network = Features()
    if args.start_from:
        start_from(args.start_from, network, draw(np.random.default_rng(args.seed))[0])
    terms = partial(loss, whitening=course.whitening(args.whiten), contrast=args.contrast)
    fit(network, draw, terms, args.steps, args.seed, args.work / f"{args.name}.pt", args.speed)
    path = args.output / f"{args.name}.onnx"
    export(network, draw, path, exact_head=False)
    print(check(path, real_lessons(args.pictures, args.teachers, args.work, "tune")))


if __name__ == "__main__":
    main()

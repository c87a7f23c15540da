"""Rebuild `generic.npz`: what the `builtin` features look like for faces in general."""

from pathlib import Path

import numpy as np
from sklearn.cluster import KMeans

from fisherd.recognition.lda import class_means
from fisherd.vision import features
from fisherd.vision.align import cut_chip
from training.features import camera_chip
from training.fit import command_line
from training.labels import Labelled, labelled
from training.sets import PORTRAIT_SETS

KINDS = 48
PEOPLE = 20000
CAMERA_SHARE = 0.3  # of the within-person scatter; the rest is from real photos years apart


def is_frontal(face: Labelled) -> bool:
    return face.entry.path.parent.name != "profile"


def statistics(faces: list[Labelled], weights: Path, seed: int) -> dict[str, np.ndarray]:
    rng, describe = np.random.default_rng(seed), features.builtin(weights)

    def described(some: list[Labelled]) -> np.ndarray:
        return np.array([describe(cut_chip(face.grey, face.landmarks[0])) for face in some], float)

    one_each = list({face.entry.person: face for face in faces}.values())
    sample = [one_each[i] for i in rng.permutation(len(one_each))[:PEOPLE]]
    points = described(sample)
    clusters = KMeans(KINDS, n_init=1, random_state=seed).fit(points)
    print(f"the smallest kind has {np.bincount(clusters.labels_).min()} people")

    # The network has seen the training people, so only the others show how photos really vary.
    unseen = [f for f in faces if f.entry.split == "tune" and f.entry.set_name in ("lfw", "cfp")]
    labels = np.unique([face.entry.person for face in unseen], return_inverse=True)[1]
    photos, counts = described(unseen), np.bincount(labels)
    weight = np.minimum(1, 10 / counts)
    deviations = (photos - class_means(photos, labels)[labels]) * np.sqrt(weight)[labels, None]
    real = deviations.T @ deviations / ((counts - 1) * weight).sum()
    pairs = np.array(
        [
            [describe(camera_chip(rng, f.grey, f.landmarks[0])) for _ in range(2)]
            for f in sample[:4000]
        ]
    )
    camera = np.cov((pairs[:, 0] - pairs[:, 1]).T)
    within = (1 - CAMERA_SHARE) * real + CAMERA_SHARE * camera * np.trace(real) / np.trace(camera)
    total = np.cov(points.T)
    return {
        "kinds": clusters.cluster_centers_,
        "spread": np.cov((points - clusters.cluster_centers_[clusters.labels_]).T),
        "within": within,
        "between": total * (1 - np.trace(within) / np.trace(total)),
    }


def main() -> None:
    args = command_line(__doc__).parse_args()
    sets = (labelled(args.pictures, args.teachers, args.work, name) for name in PORTRAIT_SETS)
    made = statistics([f for faces in sets for f in faces if is_frontal(f)], args.output, args.seed)
    np.savez_compressed(args.output / "generic.npz", **{k: v.astype("f2") for k, v in made.items()})


if __name__ == "__main__":
    main()

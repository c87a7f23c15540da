"""Rebuild `generic.npz`: what the built-in features look like for faces in general."""

import numpy as np
from sklearn.cluster import KMeans

from fisherd.recognition.lda import class_means
from fisherd.vision import features
from fisherd.vision.align import cut_chip
from training.chips import camera_chip
from training.fit import command_line
from training.lessons import PROFILE, Lessons, nose_offset, real_lessons

KINDS = 48
PEOPLE = 20000
CAMERA_SHARE = 0.3  # of the within-person scatter; the rest is from real photos years apart


def statistics(
    seen: Lessons, unseen: Lessons, describe: features.Describe, seed: int
) -> dict[str, np.ndarray]:
    rng = np.random.default_rng(seed)

    def described(faces: Lessons, rows: np.ndarray, *, spoilt: bool = False) -> np.ndarray:
        pairs = zip(faces.patches[rows], faces.landmarks[rows], strict=True)
        chips = (camera_chip(rng, *face) if spoilt else cut_chip(*face) for face in pairs)
        return np.array([describe(chip).features for chip in chips], float)

    portraits = np.flatnonzero(
        (seen.sets != "wider") & (abs(nose_offset(seen.landmarks)) < PROFILE)
    )
    one_each = portraits[np.unique(seen.persons[portraits], return_index=True)[1]]
    sample = rng.permutation(one_each)[:PEOPLE]
    points = described(seen, sample)
    clusters = KMeans(KINDS, n_init=1, random_state=seed).fit(points)
    print(f"the smallest kind has {np.bincount(clusters.labels_).min()} people")

    # The network has seen the training people, so only the others show how photos really vary.
    rows = np.flatnonzero(abs(nose_offset(unseen.landmarks)) < PROFILE)
    labels = np.unique(unseen.persons[rows], return_inverse=True)[1]
    photos, counts = described(unseen, rows), np.bincount(labels)
    weight = np.minimum(1, 10 / counts)
    deviations = (photos - class_means(photos, labels)[labels]) * np.sqrt(weight)[labels, None]
    real = deviations.T @ deviations / ((counts - 1) * weight).sum()
    one, other = (described(seen, sample[:4000], spoilt=True) for _ in range(2))
    camera = np.cov((one - other).T)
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
    seen, unseen = (
        real_lessons(args.pictures, args.teachers, args.work, s) for s in ("train", "tune")
    )
    made = statistics(seen, unseen, features.describer("builtin", ()), args.seed)
    halved = {name: array.astype("f2") for name, array in made.items()}
    np.savez_compressed(args.output / "generic.npz", **halved)


if __name__ == "__main__":
    main()

"""Measure the calibrated thresholds on the `tune` split. Their constants were set from this."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from fisherd.config.settings import ModelOptions
from fisherd.models.training import generic_statistics, likeness_of_people
from fisherd.recognition.fit import fit_model
from fisherd.vision import features
from training.fit import command_line
from training.pools import Pool, pools

HOUSEHOLDS = ((1, 5, 30), (2, 5, 20), (5, 5, 20), (60, 1, 3))  # people, photos each, draws
SAME_PICTURE = 0.8  # the sets without names hold some pictures twice


def rates(pool: Pool, described: np.ndarray, kind: str, seed: int) -> Iterator[tuple[float, float]]:
    """For each size of household: the share of members named, and of strangers."""
    rng, persons, generic = np.random.default_rng(seed), pool.persons, generic_statistics(kind)
    fit, usable = (
        np.array([not getattr(v, gate) for v in pool.views]) for gate in ("unfit", "unusable")
    )
    first = np.isin(np.arange(len(persons)), np.unique(persons, return_index=True)[1])
    for people, each, draws in HOUSEHOLDS:
        eligible = np.flatnonzero(np.bincount(persons[fit]) >= each + 2 * (not pool.one_sitting))
        named, let_in = [], []
        for _ in range(draws if len(eligible) >= people else 0):
            members = rng.choice(eligible, people, replace=False)
            enrolled = np.concatenate(
                [rng.permutation(np.flatnonzero(fit & (persons == m)))[:each] for m in members]
            )
            names = list(map(str, persons[enrolled]))
            chips = np.array([pool.views[i].chip for i in enrolled])
            likeness = likeness_of_people(names, chips, described[enrolled], kind)
            model, _ = fit_model(described[enrolled], names, ModelOptions(), generic, likeness)
            inside = np.isin(persons, members)
            if not pool.one_sitting:
                for i in np.setdiff1d(np.flatnonzero(inside), enrolled):
                    named.append(
                        usable[i] and model.match(described[i][None]).name == str(persons[i])
                    )
            strangers = described[~inside & usable & (first | (not pool.one_sitting))]
            strangers = strangers[(strangers @ described[enrolled].T).max(axis=1) < SAME_PICTURE]
            near = (model.projection(strangers) @ model.points.T).max(
                axis=1
            ) >= model.thresholds.min()
            let_in += [
                is_near and bool(model.match(s[None]).name)
                for s, is_near in zip(strangers, near, strict=True)
            ]
        yield np.mean(named) if named else np.nan, np.mean(let_in) if let_in else np.nan


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--sface", type=Path, help="measure the sface.onnx in this folder instead")
    args = parser.parse_args()
    kind = "sface" if args.sface else "builtin"
    describe = features.describer(kind, [args.sface])
    print(
        "named and let in, for", ", ".join(f"{people} x {each}" for people, each, _ in HOUSEHOLDS)
    )
    for pool in pools(args.pictures, args.seed):
        described = np.array([describe(view.chip) for view in pool.views])
        measured = rates(pool, described, kind, args.seed)
        print(f"{pool.name:26}", *(f"{named:6.1%} {let_in:6.2%} |" for named, let_in in measured))


if __name__ == "__main__":
    main()

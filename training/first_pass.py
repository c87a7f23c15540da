"""Print what each margin of the first pass saves and costs, on the `tune` split."""

from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np

from fisherd.config.settings import ModelOptions
from fisherd.models.fitting import FIRST_PASS_MARGIN, Enrolled, fit_enrolled
from fisherd.recognition.model import Model
from fisherd.vision.features import builtin_part
from fisherd.vision.quality import GATES
from training.cameras import POOR_VIEWS
from training.fit import command_line
from training.pools import Described
from training.thresholds import described_pools
from training.trials import enrolment

MARGINS = (0.0, 0.025, 0.05, 0.1)
HOUSEHOLDS = ((1, "varied"), (2, "sitting"), (5, "varied"), (5, "sitting"), (24, "varied")) * 6
STRANGERS = 20  # for each household and kind of view


def count_visit(
    model: Model, visit: Described, rows: np.ndarray, counts: dict[float, Counter[str]]
) -> None:
    """Only good views are counted, since no other is ever dismissed."""
    assert model.first_pass
    lines = model.first_pass.stranger_lines + FIRST_PASS_MARGIN
    passes = {each: replace(model.first_pass, stranger_lines=lines - each) for each in MARGINS}
    for row in rows:
        values, clarity = visit.features[row : row + 1], visit.clarity[row]
        is_member = str(visit.persons[row]) in model.names
        verdict = model.match(values, clarity).verdict if is_member else "others"
        for margin, first_pass in passes.items():
            is_dismissed = first_pass.match(builtin_part(values), clarity).verdict == "stranger"
            counts[margin].update([verdict, *[f"{verdict} dismissed"] * is_dismissed])


def main() -> None:
    args = command_line(__doc__).parse_args()
    pools = described_pools(args.pictures, args.teachers, args.work, args.seed)["sface"]
    rng, counts = np.random.default_rng(args.seed), defaultdict(lambda: defaultdict(Counter))
    for pool in (pool for pool in pools if pool.condition not in POOR_VIEWS):
        visits = [pool]
        if pool.condition == "plain":
            visits += [p for p in pools if p.group == pool.group and p.condition in POOR_VIEWS]
        for people, style in HOUSEHOLDS:
            if not (each := enrolment(rng, pool, people, style)):
                continue
            own = np.concatenate(each)
            names, arrays = list(map(str, pool.persons[own])), (pool.chips, pool.features)
            enrolled = Enrolled(names, names, *(a[own] for a in (*arrays, pool.clarity)))
            model, _ = fit_enrolled(enrolled, ModelOptions("sface"), [args.teachers])
            for visit in visits:
                is_good = (visit.measures <= GATES["sface"].calling_a_stranger).all(axis=1)
                comes = is_good & ~visit.is_sitting & ~np.isin(visit.sources, pool.sources[own])
                is_member = np.isin(visit.persons, pool.persons[own])
                others = rng.permutation(np.flatnonzero(comes & ~is_member))[:STRANGERS]
                rows = np.append(np.flatnonzero(comes & is_member), others)
                count_visit(model, visit, rows, counts[visit.condition])
    print("strangers dismissed / members' names lost / members newly called strangers")
    print(f"{'margin':18}" + "".join(f"{margin:>20}" for margin in MARGINS))
    for condition, by_margin in counts.items():
        cells = [
            f"{c['others dismissed'] / c['others']:.0%} / {c['known dismissed']}"
            f" / {c['known dismissed'] + c['uncertain dismissed']}"
            for c in by_margin.values()
        ]
        members = sum(by_margin[0][verdict] for verdict in ("known", "uncertain", "stranger"))
        print(f"{condition:9}of {members:<6}" + "".join(f"{cell:>20}" for cell in cells))


if __name__ == "__main__":
    main()

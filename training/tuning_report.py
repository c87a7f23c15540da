"""Tables of how the fitted lines and the gates do on the `tune` split."""

import numpy as np

from fisherd.domain import USUAL_CLARITY
from fisherd.recognition.fit import BAND, LEAD
from fisherd.recognition.weights import LineWeights
from fisherd.vision.quality import GATES, Measures
from training.trials import Trials

STEPS = (0.5, 0.8, 0.9, 0.95, 0.98, 0.995)  # shares of the views, from the best


def passes(made: Trials, limits: Measures) -> np.ndarray:
    return (made.measures <= limits).all(axis=1)


def _verdicts(made: Trials, weights: LineWeights) -> tuple[np.ndarray, np.ndarray]:
    """Which trials would be named, and which called strangers, with no gate."""
    murk = USUAL_CLARITY - made.clarity
    threshold = made.terms @ weights.threshold + weights.slopes.threshold * murk.clip(0)
    line = made.terms @ weights.stranger_line + weights.slopes.stranger_line * murk
    far_below = np.tanh(made.score) < np.tanh(threshold) - BAND
    return (made.score >= threshold) & (made.lead >= LEAD), far_below & (made.score < line)


def _share(made: Trials, hits: np.ndarray, among: np.ndarray) -> float:
    return 100 * made.weight[hits & among].sum() / max(made.weight[among].sum(), 1)


def print_cases(made: Trials, kind: str, weights: LineWeights) -> None:
    named, stranger = _verdicts(made, weights)
    is_good = passes(made, GATES[kind].calling_a_stranger)
    named, stranger = named & passes(made, GATES[kind].naming), stranger & is_good
    print(f"\n{kind}: named / strangers named / alarms / well seen strangers flagged, in percent")
    sizes = {"1": (1,), "2 to 5": (2, 5), "24 to 60": (24, 60)}
    print(f"{'people':24}" + "".join(f"{size:>26}" for size in sizes))
    for field in ("condition", "group", "enrolment"):
        for value in dict.fromkeys(getattr(case, field) for case in made.cases):
            cells = []
            for size in sizes.values():
                rows = np.array(
                    [getattr(c, field) == value and c.people in size for c in made.cases]
                )
                rows &= [field == "condition" or c.condition != "relatives" for c in made.cases]
                members, others = (
                    rows[made.case] & made.is_member,
                    rows[made.case] & ~made.is_member,
                )
                cells.append(
                    f"{_share(made, named & made.is_right, members):8.1f}"
                    f"{_share(made, named, others):6.2f}{_share(made, stranger, members):6.1f}"
                    f"{_share(made, stranger, others & is_good):6.1f}"
                )
            print(f"{value:24}" + "".join(cells))


def print_gates(made: Trials, kind: str, weights: LineWeights) -> None:
    made = made.where(np.array([case.condition != "relatives" for case in made.cases])[made.case])
    named, stranger = _verdicts(made, weights)
    print(f"\n{kind}, with no gate. From each value up: named / strangers named / alarms")
    for name, values in zip(Measures._fields, made.measures.T, strict=True):
        edges, cells = np.unique(np.quantile(values, STEPS)), []
        for low, high in zip(edges, [*edges[1:], np.inf], strict=True):
            rows = (low <= values) & (values < high)
            members, others = rows & made.is_member, rows & ~made.is_member
            cells.append(
                f"{low:.2f}: {_share(made, named & made.is_right, members):.0f}"
                f"/{_share(made, named, others):.2f}/{_share(made, stranger, members):.1f}"
            )
        print(f"{name:10}" + "".join(f"{cell:>21}" for cell in cells))

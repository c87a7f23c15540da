"""The page that `fisherd evaluate -o` writes."""

import numpy as np

from fisherd.study import html
from fisherd.study.evaluation import Evaluation
from fisherd.study.summary import Trial, tables


def _margins(trials: list[Trial]) -> np.ndarray:
    """How far each could let the threshold rise and still be named; -inf if it never would be."""
    return np.array(
        [
            t.match.score - t.match.threshold
            if t.match and t.match.reason != "ambiguous"
            else -np.inf
            for t in trials
        ]
    )


def page(evaluation: Evaluation) -> str:
    summary, trials = evaluation
    members, strangers = ([t for t in trials if t.enrolled == kind] for kind in (True, False))
    scores = html.axes("Scores", "score of the closest person", "share of photos")
    found = [trial.match for trial in trials if trial.match]
    edges = np.histogram_bin_edges([match.score for match in found], 40).tolist()
    for label, group in (("enrolled people", members), ("strangers", strangers)):
        if values := [trial.match.score for trial in group if trial.match]:
            scores.hist(
                values, edges, weights=np.full(len(values), 1 / len(values)), alpha=0.6, label=label
            )
    if thresholds := [match.threshold for match in found if match.closest]:
        scores.axvspan(min(thresholds), max(thresholds), color="black", alpha=0.08)
        scores.axvline(
            float(np.median(thresholds)), color="black", label="threshold (median and range)"
        )
    right = _margins([t for t in members if t.match and t.match.closest == t.photo.person])
    wrong = _margins(strangers)
    shifts = np.unique(np.concatenate([right, wrong, [0]]))
    shifts = shifts[np.isfinite(shifts)]
    trade = html.axes("The trade-off", "strangers named", "enrolled people named")
    shares = [
        (len(margins) - np.searchsorted(np.sort(margins), shifts)) / max(total, 1)
        for margins, total in ((wrong, len(strangers)), (right, len(members)))
    ]
    trade.plot(*shares, label="as the threshold moves")
    trade.plot(
        summary.strangers_named.share or 0,
        summary.named.share or 0,
        "ko",
        label="as it is set",
        clip_on=False,
    )
    trade.set_xscale("symlog", linthresh=0.01)
    trade.set(xlim=(0, 1), ylim=(0, 1.02))
    trade.set_xticks([0, 0.01, 0.1, 1], ["0", "1%", "10%", "100%"])
    trade.set_yticks([0, 0.25, 0.5, 0.75, 1], ["0", "25%", "50%", "75%", "100%"])
    overall, *others = (html.table(*each) for each in tables(summary))
    return html.document(
        "Can I rely on it?",
        [
            html.paragraph(
                "Each photo was tried on a model trained without it, and each person on a model "
                f"trained without them. {summary.near_duplicates} near-duplicates stayed with "
                "their originals."
            ),
            overall,
            html.section("What to do", summary.advice[0]),
            *map(html.paragraph, summary.advice[1:]),
            html.section(
                "Scores and the threshold",
                "The further apart the two humps, the safer. Each person has a threshold of "
                "their own.",
            ),
            html.row([html.plot(scores), html.plot(trade)]),
            html.section(
                "Each person",
                "The last column is how often they passed as someone else while left out.",
            ),
            *others,
        ],
    )

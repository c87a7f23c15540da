"""A visit's verdict from its views, describing in full only those that could change it.

With any features but `sface`, each view is described from the start, and this is a plain vote.
"""

from fisherd.domain import Match, Sample, View
from fisherd.pipeline.chain import Recogniser, dismisses
from fisherd.tracking import vote

WITHIN_REACH = 0.2  # under the first pass's threshold: the face may well be a member's
FAR_AWAY = 44  # pixels; such a face is seldom named, and will soon be seen better
BETTER = 1.1  # times the quality of the best view that has been described
# Seconds until a view is described anyway, since SFace knows faces that the first pass does not:
# at first, and once a view has been described or a verdict announced.
FIRST_PATIENCE, PATIENCE, SETTLED_PATIENCE = 0.6, 2.0, 5.0


def is_within_reach(match: Match) -> bool:
    return match.score >= match.threshold - WITHIN_REACH


def is_overdue(evidence: vote.Evidence) -> bool:
    usual = PATIENCE if evidence.described else FIRST_PATIENCE
    return evidence.looked_at - evidence.described_at >= (
        SETTLED_PATIENCE if evidence.announced else usual
    )


class _Count:
    """The vote of the described views, which more of the best views can be brought into."""

    def __init__(self, evidence: vote.Evidence, recogniser: Recogniser, least_good: int) -> None:
        self._evidence, self._recogniser, self._least_good = evidence, recogniser, least_good
        self.match = self._vote() if evidence.described else None

    def _vote(self) -> Match:
        ballot = vote.ballot(self._evidence.described, self._least_good)
        return self._recogniser.match(ballot, vote.caution(len(ballot)))

    def bring_in(self, sample: Sample) -> None:
        self._recogniser.observer.complete(sample)
        self._evidence.described_at, self.match = self._evidence.looked_at, self._vote()

    def could_be_named_by(self, sample: Sample, first: Match) -> bool:
        described, is_near = self._evidence.described, bool(self.match and self.match.nearly)
        if self.match and self.match.name and len(described) >= vote.VIEWS_FOR_A_NAME:
            return False
        if sample.view.face.box.size < FAR_AWAY and not first.nearly:
            return False
        if is_near and len(described) < vote.LEAST_BALLOT:  # fewer views need a higher score
            return True
        is_better = sample.quality > BETTER * max((each.quality for each in described), default=0)
        return is_better and (is_near or is_within_reach(first))


def judge(
    evidence: vote.Evidence,
    recogniser: Recogniser,
    *,
    is_final: bool,
    least_good: int = vote.LEAST_BALLOT,
) -> Match | None:
    """What the samples say, or None if that can wait. A final verdict rests on the best views."""
    ballot = vote.ballot(evidence.samples, least_good)
    count = _Count(evidence, recogniser, least_good)
    is_described = all(sample.description for sample in ballot)
    if not (first := count.match if is_described else recogniser.first_answer(ballot)):
        return None
    is_good = not any(sample.view.weak for sample in ballot)
    evidence.is_out_of_reach = is_good and not is_within_reach(first)
    if is_described:
        return first
    if dismisses(first, ballot) and not (count.match and count.match.nearly):
        return first
    for place, sample in enumerate(ballot[: vote.LEAST_BALLOT]):
        is_open = not count.match or count.match.verdict != "stranger"
        is_needed = is_final and (place == 0 or (is_open and not sample.view.weak))
        if not sample.description and (
            is_needed or is_overdue(evidence) or count.could_be_named_by(sample, first)
        ):
            count.bring_in(sample)
    return count.match


def news_of(
    evidence: vote.Evidence,
    recogniser: Recogniser,
    *,
    seen_enough: bool,
    reloaded: bool = False,
) -> Match | None:
    """The verdict to announce now, if any."""

    def news(*, is_final: bool) -> Match | None:
        match = judge(evidence, recogniser, is_final=is_final)
        return match and vote.verdict_to_announce(
            evidence, match, seen_enough=seen_enough, reloaded=reloaded
        )

    is_due = not evidence.announced and vote.is_seen_well(evidence, seen_enough=seen_enough)
    found = news(is_final=reloaded or is_due)
    return news(is_final=True) if found and not found.name else found


def last_word(evidence: vote.Evidence, recogniser: Recogniser, latest: View) -> Match:
    """For someone who has gone with no verdict."""
    least_good = vote.GOOD_VIEWS_OF_A_PASSER_BY
    if not (match := judge(evidence, recogniser, is_final=True, least_good=least_good)):
        return vote.undecided(evidence, recogniser.answer([recogniser.observer.sample(latest)]))
    if match.name and (news := news_of(evidence, recogniser, seen_enough=False)):
        return news
    if match.verdict == "stranger" and evidence.good_views >= least_good:
        return match
    return vote.undecided(evidence, match)

"""Grouping the visits of people who are not enrolled."""

import math
import secrets
from collections import Counter

import numpy as np

from fisherd.domain import Floats

# The least cosine with a visitor's mean. Set on the 795 tuning people, where a line that is 0.03
# higher about halves the chance that two of them share a group. So it rises with a larger crowd.
SAME_VISITOR = {"builtin": 0.54, "sface": 0.51}
USUAL_CROWD, RISE_FOR_TWICE_THE_CROWD = 1000, 0.025


def new_visitor() -> str:
    return secrets.token_hex(4)


class Visitors:
    """The sum of each visitor's features, all from one space."""

    def __init__(self, space: str, width: int) -> None:
        self._line = SAME_VISITOR[space.split()[0]]
        self._rows: dict[str, int] = {}
        self._ids: list[str] = []
        self._counts: Counter[str] = Counter()
        self._sums, self._lengths = np.zeros((0, width), np.float32), np.zeros(0, np.float32)

    def _change_sum(self, row: int, by: Floats) -> None:
        total = self._sums[row]
        total += by
        self._lengths[row] = math.sqrt(total.dot(total))

    def add(self, visitor: str, features: Floats) -> None:
        if visitor not in self._rows:
            if (used := len(self._ids)) == len(self._sums):
                more = used // 4 + 16
                # In place, with zeros. A copy would double the memory for a moment.
                self._sums.resize((used + more, len(features)), refcheck=False)
                self._lengths.resize(used + more, refcheck=False)
            self._rows[visitor] = used
            self._ids.append(visitor)
        self._counts[visitor] += 1
        self._change_sum(self._rows[visitor], features)

    def remove(self, visitor: str, features: Floats) -> None:
        row, last = self._rows[visitor], len(self._ids) - 1
        self._counts[visitor] -= 1
        self._change_sum(row, -features)
        if not self._counts[visitor]:  # the last row takes its place
            self._ids[row], self._rows[self._ids[last]] = self._ids[last], row
            self._sums[row], self._lengths[row] = self._sums[last], self._lengths[last]
            self._sums[last] = 0
            del self._rows[visitor], self._counts[visitor], self._ids[last]

    def find(self, features: Floats) -> str | None:
        """The visitor whom this face is taken for, if any."""
        if not (used := len(self._ids)):
            return None
        scores = self._sums[:used] @ features / self._lengths[:used]
        line = self._line + RISE_FOR_TWICE_THE_CROWD * math.log2(max(1, used / USUAL_CROWD))
        return self._ids[scores.argmax()] if scores.max() >= line else None

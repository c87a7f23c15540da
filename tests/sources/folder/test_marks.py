import pytest

from fisherd.sources.folder.ledger import MOST_MISSES, Ledger, key_of
from fisherd.sources.folder.marks import Mark, Part, Signature

SECOND = 10**9
FINE = 101 * SECOND + 623_456_789


@pytest.mark.parametrize(
    ("then", "now", "is_same"),
    [
        (FINE, 101 * SECOND, True),  # tar
        (FINE, 102 * SECOND, True),
        (FINE, 100 * SECOND, True),  # zip and FAT
        (FINE, FINE - 89, True),  # SMB
        (FINE, FINE - 789, True),
        (FINE, FINE + 4_000_000, False),  # written again, one tick later
        (FINE, 103 * SECOND, False),
        (101 * SECOND, 102 * SECOND, False),  # written again, where times are whole seconds
    ],
)
def test_a_rounded_time_is_the_same_time(then, now, is_same):
    assert Mark(5, then).fits(Signature(5, now, 0)) == is_same
    assert not Mark(5, then).fits(Signature(6, now, 0))


def test_marks_of_both_formats_are_read_and_damaged_ones_are_none():
    assert (Mark.parse("5 7"), Mark.parse("5 7 9")) == (Mark(5, 7), Mark(5, 7, 9))
    assert Mark(5, 7, 9).text == "5 7 9"
    again = Mark.parse(Mark(5, 7, announced=Part(5, "ab")).text)
    assert (again.format, again.announced) == (2, (5, "ab"))
    assert {Mark.parse(text) for text in (None, "", "5", "5 x", "{", '{"size": 1}')} == {None}


def test_a_mark_goes_only_when_its_file_stays_away_from_a_folder_that_has_others():
    gone, back, there = map(key_of, ("gone", "back", "there"))
    stored = dict.fromkeys((gone, back, there), "5 7")
    for look in range(MOST_MISSES):
        assert gone in stored
        ledger = Ledger(dict(stored), 0)  # as after a restart
        assert ledger.count_misses(set()) == {}
        changes = ledger.count_misses({there, back} if look == 2 else {there})
        stored = {key: mark for key, mark in (stored | changes).items() if mark}
        assert stored == ledger.marks
    assert stored.keys() == {back, there}

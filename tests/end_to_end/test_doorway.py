from tests.harness import shared
from tests.harness.doorway import Doorway


def test_a_crowd_at_a_door_gets_no_wrong_name_and_no_false_alarm(tmp_path):
    door = Doorway(shared("doorway"))
    seen = door.outcome(
        door.play(tmp_path / str(half), members, "builtin")
        for half, members in enumerate(door.halves)
    )
    assert (seen.wrong, seen.false_alarms) == (0, 0)
    assert seen.named >= 0.9 * seen.members
    assert seen.flagged >= 0.5 * seen.strangers
    assert seen.events <= 1.25 * (seen.members + seen.strangers)

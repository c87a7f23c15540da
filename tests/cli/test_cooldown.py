from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from fisherd.cli.event_command import Cooldown
from tests.harness.events import seen

WHO = [{"verdict": "known", "name": name} for name in ("Ann", "a1")] + [
    {"verdict": verdict, "visitor": visitor}
    for verdict in ("stranger", "uncertain")
    for visitor in ("a1", "b2", None)
]
PLACES = [{"node": node, "source": source} for node in ("hall", "shed") for source in "ab"]


@given(st.lists(st.tuples(st.sampled_from(WHO), st.sampled_from(PLACES), st.integers(0, 4))))
def test_only_the_same_person_at_the_same_place_is_held_back(sightings):
    cooldown, now, runs = Cooldown(10), 0, []
    for who, place, pause in sightings * 2:
        now += pause
        event = replace(seen(None, track=1), **who, **place)
        is_repeat = any(run[:2] == (who, place) and now - run[2] < 10 for run in runs)
        assert cooldown.holds(event, now) == bool(is_repeat and (event.name or event.visitor))
        if not cooldown.holds(event, now):
            cooldown.begin(event, now)
            runs.append((who, place, now))

from itertools import count

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fisherd.domain import Frame
from fisherd.pipeline.burst import MOST_PHOTOS, Burst, Photo
from tests.harness.faces import face, scene
from tests.pipeline.test_video import SPOILS

STRANGER = 35


@pytest.fixture(scope="module")
def recogniser(each_recogniser):
    return each_recogniser


@pytest.fixture(scope="module")
def seen(recogniser):
    """The sightings in a photo of someone, by who and how."""
    ways = {number: lambda who, n=number: face(who, n) for number in (7, 8, 9)}
    ways |= {name: lambda who, s=spoil: s(face(who, 7)) for name, spoil in SPOILS.items()}
    return {
        (who, how): recogniser.photo(Frame(scene([(picture(who), x, 100)])))
        for who, x in (("Ann", 50), ("Bea", 250), (STRANGER, 450))
        for how, picture in ways.items()
    }


def story(recogniser, photos):
    """With a photo each second: after how many photos each thing was said, and what."""
    burst, said = Burst(3, count(1)), []
    for number, sightings in enumerate(photos, 1):
        said += [(number, each) for each in burst.add(Photo(number, sightings), recogniser)]
        burst.release()
    said += [("end", each) for each in burst.finish(recogniser)]
    return [(when, s.match.name or s.match.verdict) for when, (_, s) in said]


@pytest.mark.parametrize(("who", "said"), [("Ann", (2, "Ann")), (STRANGER, (4, "stranger"))])
def test_someone_who_waits_is_announced_once_as_soon_as_video_would(recogniser, seen, who, said):
    assert story(recogniser, [seen[who, 7 + n % 3] for n in range(100)]) == [said]


def test_a_single_photo_is_judged_when_its_person_has_gone(recogniser, seen):
    assert story(recogniser, [seen["Ann", 7]]) == [("end", "Ann")]
    assert story(recogniser, [seen["Ann", 7], *[[]] * 9]) == [(5, "Ann")]


def test_people_who_follow_one_another_are_each_announced(recogniser, seen):
    photos = [seen[who, 7 + n % 3] for who in ("Ann", STRANGER, "Bea") for n in range(5)]
    assert story(recogniser, photos) == [(2, "Ann"), (9, "stranger"), (12, "Bea")]


@pytest.mark.parametrize("spoil", SPOILS)
@pytest.mark.parametrize(("who", "verdict"), [("Ann", "Ann"), (STRANGER, "stranger")])
def test_a_poor_photo_is_not_a_second_person(recogniser, seen, spoil, who, verdict):
    for ways in ((spoil, 8, 9), (8, 9, spoil)):
        said = story(recogniser, [seen[who, how] for how in ways])
        assert [what for _, what in said] == [verdict]


views = st.dictionaries(
    st.sampled_from(["Ann", "Bea", STRANGER]), st.sampled_from([7, 8, 9, *SPOILS])
)


@given(st.lists(st.tuples(views, st.sampled_from([0, 1, 3]), st.sampled_from([1, 35])), max_size=6))
def test_few_photos_are_held_and_no_face_gets_anothers_verdict(recogniser, seen, script):
    whose = {id(s.view): who for (who, _), sightings in seen.items() for s in sightings}
    burst, held, now = Burst(3, count(1)), [], 0

    def check(announcements):
        for photo, sighting in announcements:
            assert photo in held
            who = whose[id(sighting.view)]
            assert sighting.match.name in (None, who)
            assert sighting.match.verdict != "stranger" or who == STRANGER
        for photo in burst.release():
            assert photo is held.pop(0)
        assert len(held) < MOST_PHOTOS

    for in_view, step, repeats in script:
        for _ in range(repeats):
            held.append(Photo(now := now + step, [s for key in in_view.items() for s in seen[key]]))
            check(burst.add(held[-1], recogniser))
    check(burst.finish(recogniser))
    assert held == []

from dataclasses import replace
from itertools import count, product

import cv2
import numpy as np
import pytest

from fisherd.config.settings import ModelOptions, SourceSettings
from fisherd.domain import Departure, Frame, Sighting
from fisherd.models import training
from fisherd.pipeline.video import SEARCH_EVERY, VideoPipeline
from tests.harness import faces
from tests.harness.faces import face, scene


@pytest.fixture(scope="module")
def recogniser(each_recogniser):
    return each_recogniser


class Camera:
    def __init__(self, recogniser, **source):
        self.pipeline = VideoPipeline(SourceSettings("0", **source), count(1))
        self.recogniser, self.seconds, self.happenings = recogniser, 0.0, []

    def play(self, pictures, step=0.1):
        for picture in pictures:
            self.happenings += self.pipeline.step(Frame(picture, 1, self.seconds), self.recogniser)
            self.seconds += step
        return self

    def story(self):
        return [
            (h.track, "left" if isinstance(h, Departure) else h.match.name or h.match.verdict)
            for h in self.happenings
        ]


def walk(person, steps=15, x=100):
    return [scene([(face(person, 7 + i // 5 % 4), x + 3 * i, 100)]) for i in range(steps)]


EMPTY = [scene()] * 25


def test_a_visit_gives_one_quick_name_and_one_left(recogniser):
    camera = Camera(recogniser).play(EMPTY + walk("Ann", 60) + EMPTY)
    assert camera.story() == [(1, "Ann"), (1, "left")]
    seen, left = camera.happenings
    assert seen.frame.seconds <= 2.5 + 0.21
    assert left.first_seconds == pytest.approx(2.5)
    # She is last in the frame at 8.4 s, and the next search misses her.
    assert 8.39 < left.last_seconds < 8.4 + 1.5 * SEARCH_EVERY


def test_a_stranger_is_reported_once(recogniser):
    assert Camera(recogniser).play(walk(35, 50) + EMPTY).story() == [(1, "stranger"), (1, "left")]


def test_a_short_gap_does_not_end_the_track(recogniser):
    camera = Camera(recogniser).play(walk("Ann") + EMPTY[:10] + walk("Ann", x=150) + EMPTY)
    assert camera.story() == [(1, "Ann"), (1, "left")]


@pytest.mark.parametrize("gap", [0, 5])
@pytest.mark.parametrize(("second", "verdict"), [("Bea", "Bea"), (35, "stranger")])
def test_a_name_does_not_carry_over_to_whoever_takes_the_place(recogniser, gap, second, verdict):
    camera = Camera(recogniser).play(walk("Ann") + EMPTY[:gap] + walk(second, 40, x=145) + EMPTY)
    assert camera.story() == [(1, "Ann"), (1, "left"), (2, verdict), (2, "left")]


@pytest.mark.parametrize("turn_back", [False, True])
def test_names_do_not_swap_when_two_people_cross(recogniser, turn_back):
    camera = Camera(recogniser)
    for i in range(41):
        x = 10 * (20 - abs(20 - i) if turn_back else i)
        camera.play([scene([(face("Ann", 7), 60 + x, 100), (face("Bea", 7), 460 - x, 110)])])
    where = {p.match.name: p.face.box.x for p in camera.pipeline.present if p.match}
    assert (where["Ann"] < where["Bea"]) == turn_back
    assert {name for _, name in camera.story()} <= {"Ann", "Bea", "left"}


def test_a_name_does_not_stay_on_a_face_that_cannot_be_checked(recogniser):
    hidden = [picture // 16 for picture in walk(35, 50, x=145)]
    camera = Camera(recogniser).play(walk("Ann") + EMPTY[:5] + hidden)
    assert camera.story() == [(1, "Ann"), (1, "left")]
    assert [presence.match for presence in camera.pipeline.present] == [None]


def masked(picture):
    return cv2.rectangle(picture.copy(), (8, 66), (84, 112), 215, -1)


SPOILS = {
    "dim": lambda picture: picture // 12,
    "blurred": lambda picture: cv2.GaussianBlur(picture, (0, 0), 3.5),
    "masked": masked,
}


@pytest.mark.parametrize("sway", [0, 3])
@pytest.mark.parametrize("spoil", SPOILS)
@pytest.mark.parametrize("stranger", [16, 35])
def test_a_name_lapses_when_a_poorly_seen_stranger_takes_the_place(
    recogniser, stranger, spoil, sway
):
    def standing(picture, seconds):
        return [scene([(picture, 200 + sway * (i % 2), 100)]) for i in range(10 * seconds)]

    camera = Camera(recogniser).play(standing(face("Ann", 7), 5))
    assert camera.story() == [(1, "Ann")]
    camera.play(standing(SPOILS[spoil](face(stranger, 1)), 5))
    assert not any(p.match and p.match.name for p in camera.pipeline.present)
    camera.play(standing(SPOILS[spoil](face(stranger, 1)), 15) + EMPTY)
    named, left = (h for h in camera.happenings if h.match.name)
    assert (named.track, left.track) == (1, 1)
    assert 4 <= left.last_seconds <= 6.5


@pytest.mark.parametrize(("person", "verdict"), [("Ann", "Ann"), (35, "stranger")])
def test_someone_who_comes_out_of_hiding_far_away_is_still_one_visit(recogniser, person, verdict):
    frames = walk(person, x=0) + EMPTY[:5] + walk(person, x=480)
    assert Camera(recogniser).play(frames + EMPTY).story() == [(1, verdict), (1, "left")]


@pytest.mark.parametrize("spoil", SPOILS)
def test_a_stranger_who_is_poorly_seen_for_a_while_is_reported_once(recogniser, spoil):
    clear, poor = face(35, 7), SPOILS[spoil](face(35, 7))
    pictures = [clear] * 30 + [poor] * 60 + [clear] * 30
    frames = [scene([(picture, 200 + 3 * (i % 2), 100)]) for i, picture in enumerate(pictures)]
    assert Camera(recogniser).play(frames + EMPTY).story() == [(1, "stranger"), (1, "left")]


def test_a_name_outlasts_a_moment_of_poor_views(recogniser):
    frames = walk("Ann", 70)
    frames[25:40] = [picture // 16 for picture in frames[25:40]]
    assert Camera(recogniser).play(frames + EMPTY).story() == [(1, "Ann"), (1, "left")]


@pytest.mark.parametrize(("beat", "good"), [(2, 1), (3, 1), (5, 2), (10, 4)])
@pytest.mark.parametrize("phase", [0, 1])
def test_poor_frames_at_a_regular_beat_do_not_hide_a_member(recogniser, beat, good, phase):
    frames = [
        picture if (i + phase + good) % beat < good else picture // 16
        for i, picture in enumerate(walk("Ann", 120))
    ]
    assert Camera(recogniser).play(frames + EMPTY).story() == [(1, "Ann"), (1, "left")]


@pytest.mark.parametrize("edge", ["left", "right", "top", "bottom"])
def test_a_member_who_is_cut_by_the_edge_is_no_stranger(recogniser, edge):
    verdicts = []
    for person, lost in product(faces.HOUSEHOLD, range(16, 48, 6)):
        picture = scene([(face(person, 7), 100, 100)], (292, 312))
        cut = {
            "left": picture[:, 100 + lost :],
            "right": picture[:, : 192 - lost],
            "top": picture[110 + lost :],
            "bottom": picture[: 212 - lost],
        }[edge]
        matches = [each.match for each in recogniser.photo(Frame(np.ascontiguousarray(cut)))]
        verdicts += [match.name or match.verdict for match in matches]
        assert set(verdicts[len(verdicts) - len(matches) :]) <= {person, "uncertain"}
    assert len(verdicts) - verdicts.count("uncertain") >= 5


def approach(person, steps=30):
    sides = ((round(92 * scale), round(112 * scale)) for scale in np.geomspace(0.45, 1.5, steps))
    pictures = (cv2.resize(face(person, 7), side, interpolation=cv2.INTER_AREA) for side in sides)
    return [scene([(p, 300 - p.shape[1] // 2, 200 - p.shape[0] // 2)]) for p in pictures]


def test_nobody_is_called_a_stranger_while_still_coming_nearer(recogniser):
    camera = Camera(recogniser).play(approach(35))
    assert camera.story() == []
    assert camera.play(EMPTY).story() == [(1, "stranger"), (1, "left")]
    assert Camera(recogniser).play(approach("Ann")).story() == [(1, "Ann")]


def test_poor_views_end_in_one_uncertain_with_the_reason(recogniser):
    dark = [picture // 16 for picture in walk("Ann", 30)]
    camera = Camera(recogniser).play(dark + EMPTY)
    assert camera.story() == [(1, "uncertain"), (1, "left")]
    assert camera.happenings[0].match.reason == "dark"


def test_someone_who_stands_still_is_named_and_kept_with_little_work(recogniser, monkeypatch):
    looks, find = [], recogniser.observer.faces
    monkeypatch.setattr(
        recogniser.observer, "faces", lambda *a, **k: looks.append(1) or find(*a, **k)
    )
    assert Camera(recogniser).play(walk("Ann", 1) * 300).story() == [(1, "Ann")]
    assert len(looks) < 15


def test_a_portrait_falls_silent_until_it_moves(recogniser):
    camera = Camera(recogniser).play(walk("Ann", 1) * 5).play(walk("Ann", 1) * 130, step=10)
    assert camera.story() == [(1, "Ann"), (1, "left")]
    assert camera.pipeline.present == []
    assert camera.play(walk("Ann")).story()[2:] == [(2, "Ann")]


def test_a_reload_judges_live_tracks_again(recogniser, weights, tmp_path):
    people = {"Bea": 6, "Cy": 10, "New": 35}
    options = ModelOptions(recogniser.observer.kind)
    other = training.train(faces.enrol(tmp_path, people), options, weights).recogniser(weights)
    camera = Camera(recogniser)
    camera.play(
        scene([(face("Ann", 7), 60 + i, 100), (face(35, 7), 400 + i, 100)]) for i in range(30)
    )
    before = {h.match.name: h.track for h in camera.happenings}
    after = {h.track: h.match.name for h in camera.pipeline.adopt(other)}
    assert after == {before["Ann"]: None, before[None]: "New"}


def test_regions_size_and_rotation(recogniser):
    assert Camera(recogniser, ignore=((0, 0, 0.5, 1),)).play(walk("Ann")).story() == []
    assert Camera(recogniser, ignore=((0.5, 0, 0.5, 1),)).play(walk("Ann")).story() == [(1, "Ann")]
    assert Camera(recogniser, min_face=150).play(walk("Ann")).story() == []
    sideways = [np.ascontiguousarray(np.rot90(picture)) for picture in walk("Ann")]
    assert Camera(recogniser, rotate=90).play(sideways).story() == [(1, "Ann")]


def test_one_lucky_frame_is_not_a_name(recogniser):
    frames = walk(35, 30)
    frames[0], frames[12] = walk("Ann")[0], walk("Ann")[12]
    happenings = Camera(recogniser).play(frames + EMPTY).happenings
    assert [h.match.name for h in happenings if isinstance(h, Sighting) and h.match.name] == []


def test_a_model_with_other_features_takes_over_live_tracks(recogniser, tmp_path):
    options = replace(ModelOptions("pixels"), threshold=0.5)
    pixels = training.train(faces.enrol(tmp_path), options, ()).recogniser(())
    camera = Camera(recogniser).play(walk("Ann"))
    camera.recogniser = pixels
    assert camera.play(walk("Ann", x=145) + EMPTY).story() == [(1, "Ann"), (1, "left")]

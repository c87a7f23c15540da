from functools import partial
from itertools import count

import cv2
import numpy as np
import pytest
from PIL import Image

from fisherd.config.settings import SourceSettings
from fisherd.domain import Departure, Frame
from fisherd.pipeline.video import VideoPipeline
from fisherd.vision.placement import is_night
from fisherd.visits.placement import FILE, MOST_LOOKS, MOST_VISITS, Looks, Placements, Visit, judge
from tests.harness import placing
from tests.harness.faces import HOUSEHOLD, face

DOOR = SourceSettings("rtsp://admin:old@door/sub")
GOOD, SMALL = Visit(80, [], False), Visit(30, ["small"], False)


def unchanged(portrait):
    return portrait


def dark_skinned(portrait):
    """The skin at a level of about 50, where the darkest in a hundred of UTKFace's are."""
    gamma = np.log(50 / 255) / np.log(np.median(portrait[40:90, 25:70]) / 255)
    return np.uint8(255 * (portrait / 255) ** gamma)


def visits_of(recogniser, effect, wall, tint=30):
    """Each of the household walks past. Without a tint the light is infrared."""
    pipeline, looks, visits = VideoPipeline(DOOR, count(1)), Looks(), []
    for person in HOUSEHOLD:
        portrait = effect(face(person, 1))
        for step in range(8):
            frame = Frame(placing.before_wall(portrait, wall, 90 + 3 * step), seconds=step / 5)
            colour = Image.fromarray(
                cv2.merge([frame.image] * 2 + [cv2.subtract(frame.image, tint)])
            )
            pipeline.step(frame, recogniser)
            looks.take(
                pipeline.present, frame.seconds, lambda f=frame: f, partial(is_night, colour)
            )
        visits += [looks.end(h) for h in pipeline.finish() if isinstance(h, Departure)]
    return visits


@pytest.mark.parametrize(
    ("effect", "wall", "tint", "cause"),
    [
        (partial(placing.scaled, factor=0.42), 120, 30, "small"),
        (partial(placing.from_angle, above=45), 120, 30, "above"),
        (partial(placing.from_angle, aside=55), 120, 30, "aside"),
        (placing.in_shadow, 250, 30, "backlit"),
        (placing.blurred, 25, 10, "night"),
        (placing.blurred, 120, 0, "night"),
        (placing.blurred, 120, 30, "blurred"),
    ],
)
def test_each_cause_gets_its_advice_and_no_other(recogniser, effect, wall, tint, cause):
    visits = visits_of(recogniser, effect, wall, tint)
    assert [advice.cause for advice in judge(visits).advice] == [cause], visits


@pytest.mark.parametrize(
    ("effect", "wall", "tint"),
    [(unchanged, 120, 30), (unchanged, 25, 0), (unchanged, 250, 30), (dark_skinned, 250, 30)],
    ids=["by day", "sharp at night", "white wall", "dark skin before a white wall"],
)
def test_a_good_camera_gets_no_advice(recogniser, effect, wall, tint):
    visits = visits_of(recogniser, effect, wall, tint)
    assert not any("backlit" in visit.faults for visit in visits)
    assert judge(visits).advice == []
    assert judge(visits).summary.startswith("well placed")


def test_advice_needs_most_of_several_visits():
    assert judge([SMALL] * 2).advice == []
    assert "walk up to it" in judge([SMALL] * 2).summary
    assert judge([SMALL] * 5 + [GOOD] * 5).advice == []
    (advice,) = judge([SMALL] * 6 + [GOOD] * 5).advice
    assert "(30 pixels, where 40 are needed) in 6 of the last 11 visits" in advice.text
    (advice,) = judge([GOOD] * 20 + [Visit(80, ["blurred"], True)] * 3).advice
    assert advice.text == "faces are blurred at night in 3 of the last 3 visits at night"


def test_a_long_visit_takes_few_looks(recogniser):
    pipeline, looks, taken = VideoPipeline(DOOR, count(1)), Looks(), []
    for step in range(120):
        picture = placing.before_wall(face("Ann", 1), 120, 90 + step % 2 * 9)
        frame = Frame(picture, seconds=step / 2)
        pipeline.step(frame, recogniser)
        looks.take(pipeline.present, frame.seconds, lambda f=frame: taken.append(f) or f, bool)
    assert MOST_LOOKS <= len(taken) <= 4 * MOST_LOOKS


def test_visits_outlast_a_restart_and_a_new_password_but_not_another_stream(tmp_path):
    placements = Placements(tmp_path)
    for _ in range(100):
        placements.add(DOOR, SMALL)
    placements.save()
    again = Placements(tmp_path)
    assert again.of(SourceSettings("rtsp://admin:new@door/sub")).visits == MOST_VISITS
    assert again.of(SourceSettings("rtsp://admin:old@door/main")).visits == 0
    assert again.of(SourceSettings(DOOR.input, rotate=90)).visits == 0
    (tmp_path / FILE).write_bytes(b"\xff{")
    assert Placements(tmp_path).of(DOOR).visits == 0


def test_a_later_releases_file_is_reported_and_left_as_it_is(tmp_path, caplog):
    (tmp_path / FILE).write_text(later := '{"format": 2, "cameras": "anything"}')
    placements = Placements(tmp_path)
    placements.add(DOOR, SMALL)
    placements.save()
    assert ((tmp_path / FILE).read_text(), placements.of(DOOR).visits) == (later, 1)
    assert "Upgrade fisherd" in caplog.text

import pytest

from fisherd.domain import Frame
from fisherd.sources.camera.health import FreezeDetector, LagDetector
from tests.harness import faces


def test_a_repeated_picture_is_frozen_but_noise_and_a_looping_clip_are_not():
    def freezes(picture):
        watch = FreezeDetector(7)
        return any(watch.is_frozen(Frame(picture(i), 1, i / 10)) for i in range(150))

    clip = list(faces.visit("Ann", 1))
    assert freezes(lambda i: clip[9] + (i % 10 == 0))  # with its encoder's key frames
    assert not freezes(lambda i: faces.scene(seed=i))
    assert not freezes(lambda i: clip[i % len(clip)])


def lags_and_skips(decode_seconds, stamp_step=0.1):
    """A camera sends ten packets a second, each tenth a key frame, to a reader this slow."""
    lag, now, lags, skips = LagDetector(), 0.0, [], 0
    for number in range(3000):
        waited = max(0.0, number / 10 - now)
        now += waited
        lags.append(now - number / 10)
        skip = lag.must_skip(number * stamp_step, now, waited, is_key=number % 10 == 0)
        now += 0.0001 if skip else decode_seconds
        skips += skip
    return lags, skips


def test_the_delay_stays_bounded_when_decoding_is_too_slow():
    lags, skips = lags_and_skips(0.15)
    assert max(lags) < 1.2
    assert 0 < skips < 1800


@pytest.mark.parametrize("stamp_step", [0.1, 0.04, 0])
def test_nothing_is_skipped_when_it_keeps_up_even_with_wrong_timestamps(stamp_step):
    assert lags_and_skips(0.01, stamp_step)[1] == 0

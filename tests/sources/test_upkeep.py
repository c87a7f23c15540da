import pytest

from fisherd.sources.upkeep import CatchUp


def lags_and_skips(decode_seconds, stamp_step=0.1):
    """A camera sends ten packets a second, each tenth a key frame, to a reader this slow."""
    catch_up, now, lags, skips = CatchUp(), 0.0, [], 0
    for number in range(3000):
        waited = max(0.0, number / 10 - now)
        now += waited
        lags.append(now - number / 10)
        skip = catch_up.must_skip(number * stamp_step, now, waited, is_key=number % 10 == 0)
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

from hypothesis import given
from hypothesis import strategies as st

from fisherd.service.reception import LATE, LOSSY, Reception


def faults(looks, max_fps=10, delay=0):
    """After each second. A look is `good`, `damaged`, `packets` with no frame, or `silent`."""
    reception, found = Reception(max_fps, max_age=10, now=0), []
    frame_at, packet_at, is_damaged = 0, 0, False
    for now, look in enumerate(looks, 1):
        if look in ("good", "damaged"):
            frame_at, is_damaged = now, look == "damaged"
        packet_at = packet_at if look == "silent" else now
        reception.see_frame(frame_at, frame_at - delay, is_damaged=is_damaged)
        reception.see_packet(packet_at)
        found.append(reception.fault)
    return found


@given(st.lists(st.sampled_from(["good", "damaged", "packets", "silent"]), max_size=60))
def test_whatever_came_before_the_last_half_minute_decides(before):
    assert faults(before + ["good"] * 30)[-1] is None
    assert faults(before + ["damaged"] * 30)[-1] == LOSSY
    assert faults(before + ["packets"] * 30)[-1] == LOSSY


def test_a_passing_loss_a_pause_and_a_low_frame_rate_are_no_fault():
    assert not any(faults((["damaged"] * 4 + ["good"] * 16) * 5))
    assert not any(faults(["damaged"] + ["silent"] * 60))
    assert not any(faults((["good"] + ["packets"] * 59) * 3, max_fps=1 / 60))


def test_a_link_near_the_limit_is_reported_once():
    found = faults(["damaged"] * 11 + ["good", "good", "damaged"] * 30)
    assert set(found[10:]) == {LOSSY}


def test_video_is_late_when_its_events_would_be_stale():
    assert faults(["good"], delay=10) == [LATE]
    assert faults(["good"], delay=6) == [None]

from hypothesis import given
from hypothesis import strategies as st

from fisherd.client.follower import Follower, Gap, Position, Silence
from fisherd.protocol import Heartbeat, Left, timestamp

DAEMON_CLOCK = 1_000_000.0  # nowhere near the client's


def beat(seq, at=0.0, epoch="e"):
    time = timestamp(DAEMON_CLOCK + at)
    return Heartbeat(epoch=epoch, seq=seq, time=time, model="m", people=1, sources={}, present={})


def event(seq, at=0.0, epoch="e"):
    time = timestamp(DAEMON_CLOCK + at)
    fields = {"source": "s", "track": 1, "verdict": "known", "name": "Ann", "first_seen": time}
    return Left(epoch=epoch, seq=seq, time=time, last_seen=time, **fields)


def delivered(follower):
    return [message for message, _ in follower.ready if not isinstance(message, Heartbeat)]


def answer(follower, first, last, limit=1000, epoch="e"):
    if (since := follower.missing_since) is not None:
        seqs = list(range(max(since + 1, first), last + 1))[:limit]
        through = seqs[-1] if len(seqs) == limit else last
        follower.replayed(epoch, through, [(seq, event(seq, epoch=epoch)) for seq in seqs])


@given(st.lists(st.sampled_from(["sent", "lost", "beat", "replay", "echo"]), max_size=60))
def test_whatever_is_lost_or_repeated_each_event_comes_once_and_in_order(script):
    follower, seq = Follower("at", None, 0), 10
    follower.live(beat(seq), 0)
    for step in [*script, "beat", *["replay"] * 30]:
        seq += step in ("sent", "lost")
        if step in ("sent", "echo", "beat"):
            follower.live(beat(seq) if step == "beat" else event(seq), 0)
        elif step == "replay":
            answer(follower, 1, seq, limit=3)
    assert [message.seq for message in delivered(follower)] == list(range(11, seq + 1))


def test_it_says_when_history_has_run_out_and_replayed_events_are_stale():
    follower = Follower("at", Position("e", 2), 0)
    follower.live(beat(8), 0)
    answer(follower, 7, 8)
    gap, *events = delivered(follower)
    assert gap == Gap("at", 2, "history has run out")
    assert [(e.seq, e.stale) for e in events] == [(7, True), (8, True)]


def test_a_new_epoch_is_one_gap_and_then_all_of_its_events():
    follower = Follower("at", Position("old", 500), 0)
    follower.live(beat(2), 0)
    answer(follower, 1, 2)
    gap, *events = delivered(follower)
    assert (gap.after, [e.seq for e in events]) == (500, [1, 2])


def test_an_event_that_waited_in_a_queue_is_stale_by_the_daemons_clock():
    follower, prompt, late = Follower("at", None, 0), event(1, at=1), event(2, at=2)
    follower.live(beat(0), now=50)
    for message, now in ((prompt, 51), (beat(1, at=1.5), 80), (late, 80)):
        follower.live(message, now)
        follower.judge_age(message, now)
    assert (prompt.stale, late.stale) == (False, True)


def test_a_daemon_whose_clock_is_set_back_does_not_make_everything_stale():
    follower, fresh = Follower("at", None, 0), event(1, at=-3600)
    follower.live(beat(0), 0)
    follower.live(fresh, 1)
    follower.judge_age(fresh, 1)
    assert not fresh.stale


def test_silence_is_reported_once():
    follower = Follower("at", None, 0)
    assert [follower.fell_silent(now) for now in (1, 6, 12)] == [False, True, True]
    assert delivered(follower) == [Silence("at")]

"""Events made by hand."""

import time

from fisherd import protocol
from fisherd.protocol import Identity, Left, ReplayRequest, timestamp


def seen(name, at=None, track=None, file=None):
    return Identity(
        source="door", captured_at=timestamp(at or time.time()), stale=False, track=track,
        file=file, verdict="known" if name else "stranger", name=name, reason=None, score=0.7,
        threshold=0.4, box=(1, 2, 3, 4), model="m",
    )  # fmt: skip


def left(name, first, last, track):
    times = {"first_seen": timestamp(first), "last_seen": timestamp(last)}
    return Left(source="door", track=track, verdict="known", name=name, **times)


def replayed(recorder, since=0):
    return [protocol.decode(raw) for raw in recorder.replay(ReplayRequest(since)).events]

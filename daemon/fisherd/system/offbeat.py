"""Irregular timing that is the same on every run."""

import hashlib


def offbeat(count: int) -> float:
    """A share from 0 to 1 that follows no pattern as `count` rises.

    Whatever is sampled at a steady beat can fall in step with flicker or a rotating beacon, and
    then sees only its bad frames.
    """
    return hashlib.sha256(b"%d" % count).digest()[0] / 256

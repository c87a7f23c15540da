"""Features as they are stored: two bytes for each number, one face after another."""

import numpy as np

from fisherd.domain import Floats


def packed(features: Floats) -> bytes:
    return features.astype("<f2").tobytes()


def unpacked(features: bytes) -> Floats:
    return np.frombuffer(features, "<f2").astype(np.float32)

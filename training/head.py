"""Turning and lighting a face that looks ahead, as if its patch were painted on a head."""

from functools import cache

import cv2
import numpy as np
from numpy.random import Generator

from training.lessons import PATCH_HEIGHT, PATCH_LANDMARKS, PATCH_WIDTH

MOST_YAW, MOST_PITCH = np.radians(48), np.radians(32)
POSES = LAMPS = 400
_MIDDLE = complex(PATCH_WIDTH / 2 - 0.5, 48)
_PIVOT = 26.0  # the depth that stays in place, which keeps the face in its patch


def _depth(points: np.ndarray, head: float, nose: float) -> np.ndarray:
    """How far each point stands out: an ellipsoid with a ridge on it, before a flat wall."""
    away, from_tip = points - _MIDDLE, points - PATCH_LANDMARKS[2]
    skull = np.sqrt((1 - (away.real / 36) ** 2 - (away.imag / 56) ** 2).clip(0))
    along = from_tip.imag / np.where(from_tip.imag < 0, 13, 5)
    return head * skull + nose * np.exp(-((from_tip.real / 6) ** 2) - along**2)


@cache
def _pose(number: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Where each pixel of the turned patch comes from; the rotation; each landmark's depth."""
    rng = np.random.default_rng(number)
    yaw, pitch = rng.uniform(-1, 1, 2) * (MOST_YAW, MOST_PITCH * rng.choice([0.4, 1, 1]))
    head, nose = rng.uniform(26, 36), rng.uniform(7, 13)
    rotation = cv2.Rodrigues(np.array([pitch, 0, 0]))[0] @ cv2.Rodrigues(np.array([0, yaw, 0]))[0]
    # Each pixel's ray is followed from the camera until it first meets the surface.
    rows, columns, steps = np.ogrid[:PATCH_HEIGHT, :PATCH_WIDTH, 60:-110:-1]
    seen = (columns - _MIDDLE.real, rows - _MIDDLE.imag, steps)
    x, y, z = (sum(a * b for a, b in zip(axis, seen, strict=True)) for axis in rotation.T)
    points = (x + 1j * y + _MIDDLE).astype(np.complex64)
    first = (z + _PIVOT <= _depth(points, head, nose)).argmax(axis=2)[..., None]
    sources = np.take_along_axis(points, first, axis=2).view(np.float32)
    return cv2.blur(sources, (3, 3)), rotation, _depth(PATCH_LANDMARKS, head, nose) - _PIVOT


def turned(
    rng: Generator, patch: np.ndarray, landmarks: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The patch and its landmarks, from a random direction."""
    sources, rotation, depths = _pose(int(rng.integers(POSES)))
    away = landmarks - _MIDDLE
    x, y, _ = rotation @ np.array([away.real, away.imag, depths])
    patch = cv2.remap(patch, sources, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return patch, x + 1j * y + _MIDDLE


@cache
def _lamp(number: int) -> np.ndarray:
    """How brightly one lamp and the room light each pixel, with the shadows of brow and nose."""
    rng = np.random.default_rng(number)
    points = np.arange(PATCH_WIDTH) + 1j * np.arange(PATCH_HEIGHT)[:, None]
    depth = _depth(points, rng.uniform(26, 36), rng.uniform(7, 13))
    hollows = [(eye, rng.uniform(3, 7), 9, 6) for eye in PATCH_LANDMARKS[:2]]
    hollows.append((PATCH_LANDMARKS[3:].mean() + 7j, rng.uniform(1, 3), 9, 3))
    for centre, deep, wide, high in hollows:
        away = points - centre
        depth -= deep * np.exp(-((away.real / wide) ** 2) - (away.imag / high) ** 2)
    x, y = rng.normal((0, -0.5), (0.9, 0.8))  # toward the lamp, for each step toward the camera
    down, across = np.gradient(depth)
    facing = (1 - x * across - y * down) / np.sqrt((1 + across**2 + down**2) * (1 + x**2 + y**2))
    unshaded = np.ones_like(depth)
    for step in range(1, 16):
        shift = np.array([[1, 0, -x * step], [0, 1, -y * step]])
        unshaded *= cv2.warpAffine(depth, shift, depth.shape[::-1]) < depth + step
    light = cv2.GaussianBlur(unshaded * facing.clip(0), (0, 0), rng.uniform(0.8, 3))
    light += rng.uniform(0.15, 0.7)
    return (light / light.max()).astype(np.float32)


def lit(rng: Generator, patch: np.ndarray) -> np.ndarray:
    """The patch under a lamp in a random place, most often overhead."""
    return cv2.multiply(patch, _lamp(int(rng.integers(LAMPS))), dtype=cv2.CV_8U)

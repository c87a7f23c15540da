"""What cameras do to a face, applied to small float32 patches of 0 to 255."""

import cv2
import numpy as np
from numpy.random import Generator


def smooth_field(rng: Generator, shape: tuple[int, ...], cells: int) -> np.ndarray:
    coarse = rng.standard_normal((cells, cells), dtype=np.float32)
    return cv2.resize(coarse, shape[1::-1], interpolation=cv2.INTER_CUBIC)


def relight(rng: Generator, patch: np.ndarray) -> np.ndarray:
    """Another tone curve, and sometimes light from one side."""
    patch = 255 * cv2.pow(np.maximum(patch, 0.1) / 255, float(np.exp(rng.normal(0, 0.25))))
    if rng.random() < 0.5:
        patch *= cv2.exp(smooth_field(rng, patch.shape, rng.integers(2, 5)) * rng.uniform(0, 0.4))
    return patch * (rng.uniform(0.6, 1.15) * 255 / max(float(patch.max()), 150))


def blur(rng: Generator, patch: np.ndarray, sigma: float) -> np.ndarray:
    """Defocus, motion or too few pixels, about as harmful as a Gaussian of `sigma` pixels."""
    kind = rng.random()
    if kind < 0.35:
        return cv2.GaussianBlur(patch, (0, 0), sigma)
    if kind < 0.7:
        length = 4.2 * sigma
        reach = int(length / 2) + 1
        along = np.linspace(-length / 2, length / 2, 48) * np.exp(1j * rng.uniform(0, np.pi))
        kernel = np.zeros((2 * reach + 1,) * 2, np.float32)
        cells = np.rint([along.imag + reach, along.real + reach]).astype(int)
        np.add.at(kernel, tuple(cells), 1 / len(along))
        return cv2.filter2D(patch, -1, kernel)
    scale = 1 / np.hypot(1, 1.9 * sigma)
    small = cv2.resize(patch, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return cv2.resize(small, patch.shape[::-1], interpolation=cv2.INTER_LINEAR)


def add_noise(rng: Generator, patch: np.ndarray, sigma: float) -> np.ndarray:
    noise = rng.standard_normal(patch.shape, dtype=np.float32)
    if rng.random() < 0.5:  # a small face is enlarged, and its noise with it
        noise = cv2.GaussianBlur(noise, (3, 3), rng.uniform(0.4, 0.9))
        noise /= noise.std()
    return patch + noise * sigma


def to_bytes(rng: Generator, patch: np.ndarray, jpeg_share: float) -> np.ndarray:
    grey = (patch + 0.5).clip(0, 255).astype(np.uint8)
    if rng.random() >= jpeg_share:
        return grey
    _, data = cv2.imencode(".jpg", grey, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(35, 95))])
    return cv2.imdecode(data, cv2.IMREAD_GRAYSCALE)


def _face_axes(landmarks: np.ndarray) -> tuple[complex, complex, complex]:
    """The point between the eyes, the step from there to the mouth, and that step turned right."""
    eyes = landmarks[:2].mean()
    down = landmarks[3:].mean() - eyes
    return eyes, down, down * -1j


def _sixteenths(points: np.ndarray) -> np.ndarray:
    return np.rint(16 * np.column_stack([points.real, points.imag])).astype(np.int32)


def _ellipse(centre: complex, across: complex, down: complex, squareness: float = 1) -> np.ndarray:
    turn = np.linspace(0, 2 * np.pi, 16, endpoint=False)
    x, y = (np.sign(v) * np.abs(v) ** squareness for v in (np.cos(turn), np.sin(turn)))
    return _sixteenths(centre + across * x + down * y)


def add_glasses(rng: Generator, patch: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    _, down, _ = _face_axes(landmarks)
    between = landmarks[1] - landmarks[0]
    across, high = between * rng.uniform(0.36, 0.45), down * rng.uniform(0.2, 0.33)
    squareness = rng.uniform(0.5, 1)
    lines = [_ellipse(eye + 0.04 * down, across, high, squareness) for eye in landmarks[:2]]
    lines.append(_sixteenths(np.array([landmarks[0] + across, landmarks[1] - across])))
    alpha = np.zeros(patch.shape, np.uint8)
    cv2.polylines(alpha, lines, True, 255, 1, cv2.LINE_AA, 4)
    return patch + (rng.uniform(0, 90) - patch) * alpha * np.float32(rng.uniform(0.3, 1) / 255)


def cover(
    rng: Generator,
    patch: np.ndarray,
    landmarks: np.ndarray,
    other: np.ndarray,
    *,
    masks_only: bool = False,
) -> np.ndarray:
    """A mask, dark glasses, a bar or a hand-sized thing; some wear the texture of `other`."""
    eyes, down, right = _face_axes(landmarks)
    kind, shade = rng.random(), rng.uniform(0, 255)
    if kind < 0.35 or masks_only:
        top, wide = rng.uniform(0.25, 0.7), rng.uniform(0.8, 1.1)
        x = np.array([-wide, 0, wide, 0.8 * wide, 0, -0.8 * wide])
        y = np.array([top + 0.1, top - 0.1, top + 0.1, 1.35, 1.75, 1.35])
        shapes = [_sixteenths(eyes + right * x + down * (y + rng.normal(0, 0.05, 6)))]
    elif kind < 0.5:
        across, high = right * rng.uniform(0.36, 0.48), down * rng.uniform(0.26, 0.38)
        shapes = [_ellipse(eye + 0.05 * down, across, high, 0.7) for eye in landmarks[:2]]
        shade = rng.uniform(0, 35)
    elif kind < 0.7:
        top, bottom = (rng.uniform(0.35, 0.8), 2.5) if rng.random() < 0.75 else (-0.3, 0.3)
        x, y = rng.uniform(0.6, 2) * np.array([-1, 1, 1, -1]), np.repeat([top, bottom], 2)
        shapes = [_sixteenths(eyes + right * x + down * y)]
    else:
        centre = landmarks[rng.integers(5)] + down * complex(*rng.normal(0, 0.12, 2))
        across = right * rng.uniform(0.45, 0.7) * np.exp(1j * rng.uniform(0, np.pi))
        shapes = [_ellipse(centre, across, across * 1j * rng.uniform(1, 2), rng.uniform(0.5, 1))]
        shade = float(patch.mean()) * rng.uniform(0.7, 1.4)
    alpha = np.zeros(patch.shape, np.uint8)
    cv2.fillPoly(alpha, shapes, 255, cv2.LINE_AA, 4)
    fill = shade + smooth_field(rng, patch.shape, rng.integers(2, 12)) * rng.uniform(0, 12)
    if kind >= 0.7 or rng.random() < 0.3:
        fill += (other - other.mean()) * np.float32(rng.uniform(0.1, 1))
    return patch + (fill.clip(0, 255) - patch) * alpha * np.float32(1 / 255)

"""The three ways to turn a chip into numbers."""

import hashlib
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from fisherd.config.settings import FeatureKind
from fisherd.domain import CHIP_HEIGHT, CHIP_WIDTH, Chip, Description, Floats
from fisherd.errors import ModelError
from fisherd.vision import sface_graph
from fisherd.vision.align import TEMPLATE_TO_CHIP
from fisherd.vision.network import WEIGHTS, Network

SFACE_FILE = "sface.onnx"
SIZES = {"pixels": CHIP_HEIGHT * CHIP_WIDTH, "builtin": 256, "sface": 128 + 256}
# The two networks err on different faces, so SFace does better with a little of the other.
BUILTIN_SHARE = 0.35

Describe = Callable[[Chip], Description]


@dataclass(frozen=True)
class Describer:
    """A quick look at a chip, and with `sface` the slow network that completes it."""

    glance: Describe
    complete: Callable[[Chip, Description], Description] | None = None

    def __call__(self, chip: Chip) -> Description:
        glance = self.glance(chip)
        return self.complete(chip, glance) if self.complete else glance


def _unit(values: Floats) -> Floats:
    return values / (float(values @ values) ** 0.5 + 1e-12)  # type: ignore[no-any-return]


def _pixels(chip: Chip) -> Description:
    return Description(chip.reshape(-1).astype(np.float32))


def builtin() -> Describer:
    network = Network(WEIGHTS / "features.onnx")

    def describe(chip: Chip) -> Description:
        # The errors on a chip and on its mirror image partly cancel.
        one, other = network(np.array([[chip], [chip[:, ::-1]]], np.float32))
        both = one + other
        return Description(_unit(both[:-1]), float(both[-1]) / 2)

    return Describer(describe)


def sface(path: Path) -> Describer:
    try:
        # From a file, since ONNX Runtime keeps for good the bytes that it is given.
        with open(os.memfd_create("sface"), "wb") as file:
            file.writelines(sface_graph.with_quick_prelu(path.read_bytes()))
            file.flush()
            network = Network(Path(f"/proc/self/fd/{file.fileno()}"), fold_quantised=True)
    except Exception as error:  # ONNX Runtime's errors share no base class
        raise ModelError(f"{path} is damaged; run `fisherd models install` again") from error
    to_template = TEMPLATE_TO_CHIP.inverse().matrix()

    def complete(chip: Chip, glance: Description) -> Description:
        # Black beyond the chip: a smeared edge would make all faces look alike to it.
        grey = cv2.warpAffine(chip, to_template, (112, 112), flags=cv2.INTER_CUBIC)
        values = network(np.repeat(grey.astype(np.float32)[None, None], 3, axis=1))[0]
        both = [(1 - BUILTIN_SHARE) ** 0.5 * _unit(values), BUILTIN_SHARE**0.5 * glance.features]
        return Description(np.concatenate(both), glance.clarity)

    return Describer(describer("builtin", ()).glance, complete)


def builtin_part(features: Floats) -> Floats:
    """From rows of `sface` features to the `builtin` features of the same chips."""
    return features[:, -SIZES["builtin"] :] / BUILTIN_SHARE**0.5  # type: ignore[no-any-return]


def find_sface(folders: Sequence[Path]) -> Path | None:
    return next((f / SFACE_FILE for f in folders if (f / SFACE_FILE).is_file()), None)


def resolve(kind: FeatureKind, folders: Sequence[Path]) -> FeatureKind:
    if kind != "auto":
        return kind
    return "sface" if find_sface(folders) else "builtin"


@cache
def weights_id(kind: str) -> str:
    """Changes with whatever a model of this kind is fitted by. SFace's two files count as one."""
    if kind == "pixels":
        return kind
    files = (WEIGHTS / name for name in ("features.onnx", "generic.npz", "lines.json"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:16]


_loaded: dict[object, Describer] = {"pixels": Describer(_pixels)}


def describer(kind: str, folders: Sequence[Path]) -> Describer:
    """Each network is loaded once, however often the model is reloaded."""
    path = find_sface(folders) if kind == "sface" else None
    if kind == "sface" and path is None:
        raise ModelError("the `sface` features are not installed; run `fisherd models install`")
    key = path or kind
    if key not in _loaded:
        _loaded[key] = sface(path) if path else builtin()
    return _loaded[key]

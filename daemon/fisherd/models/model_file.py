"""The model file: NumPy arrays and one JSON header in a zip, with no pickle."""

import zipfile
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from fisherd.config.settings import ModelOptions
from fisherd.domain import CHIP_HEIGHT, CHIP_WIDTH, Floats
from fisherd.errors import ConfigError, FisherdError, MediaError, ModelError
from fisherd.media.plain_files import open_plain_file
from fisherd.models.fitting import Enrolled, fit_enrolled, line_weights
from fisherd.pipeline.chain import Recogniser
from fisherd.pipeline.observer import Observer, Stopwatch
from fisherd.recognition.model import Model
from fisherd.recognition.projection import Projection
from fisherd.recognition.weights import Slopes
from fisherd.system import formats
from fisherd.system.atomic import replacing
from fisherd.system.file_names import printable
from fisherd.vision.features import SIZES, describer, weights_id

FORMAT = 2
MAX_BYTES = 2_000_000_000
LARGEST_VALUE = 1e12  # so that no score overflows
FIRST_PASS = "first_"  # before the names of its arrays
_OWN_ARRAYS = ("points", "labels", "thresholds", "stranger_lines", "denied")
_MODEL_ARRAYS = ("mean", "axes", *_OWN_ARRAYS)
_TYPES = {"labels": ("int32", "int64"), "denied": ("int32",), "chips": ("uint8",)}


class Origin(msgspec.Struct, frozen=True):
    """What a model was made from."""

    fingerprint: str
    build: str
    weights: str
    folder: str
    folder_identity: str
    trained_at: float
    photos: list[str]  # one for each point
    skipped: dict[str, str]  # path -> why
    notes: list[str]

    def check_made_from(self, people: Path) -> None:
        """Raise unless the model came from that people folder."""
        if self.folder != printable(str(people.resolve())):
            raise ConfigError(
                f"this state's model came from {self.folder}; give that with --people"
            )


class _Header(formats.Versioned):
    options: ModelOptions
    names: tuple[str, ...]
    cosine: bool
    band: float
    lead: float
    origin: Origin
    slopes: Slopes = Slopes()

    @property
    def is_current(self) -> bool:
        return (self.format, self.origin.weights) == (FORMAT, weights_id(self.options.features))


@dataclass(frozen=True, eq=False)
class StoredModel:
    model: Model
    origin: Origin
    chips: Floats | None = None  # (points, 56, 46); serving does not need them

    @property
    def id(self) -> str:
        return self.origin.fingerprint[:8]

    def recogniser(self, weights: Sequence[Path], stopwatch: Stopwatch = nullcontext) -> Recogniser:
        return Recogniser(Observer(self.model.options, weights, stopwatch), self.model, self.id)


def _arrays_of(model: Model) -> dict[str, Floats]:
    projection = {"mean": model.projection.mean, "axes": model.projection.axes}
    return projection | {name: getattr(model, name) for name in _OWN_ARRAYS}


def _model_of(header: _Header, arrays: dict[str, Floats]) -> Model:
    return Model(
        header.options,
        header.names,
        Projection(arrays["mean"], arrays["axes"], header.cosine),
        arrays["points"],
        arrays["labels"],
        arrays["thresholds"],
        arrays["stranger_lines"],
        arrays["denied"],
        header.band,
        header.lead,
        header.slopes,
    )


def _first_pass_in(header: _Header, arrays: dict[str, Floats]) -> tuple[_Header, dict[str, Floats]]:
    """As if it were a file of its own."""
    own = {name: arrays[FIRST_PASS + name] for name in _MODEL_ARRAYS}
    options = replace(header.options, features="builtin")
    origin = msgspec.structs.replace(
        header.origin, photos=header.origin.photos[: len(own["labels"])]
    )
    slopes = line_weights("builtin").slopes
    return msgspec.structs.replace(header, options=options, origin=origin, slopes=slopes), own


def save(stored: StoredModel, path: Path) -> None:
    model = stored.model
    header = _Header(
        FORMAT,
        model.options,
        model.names,
        model.projection.cosine,
        model.band,
        model.lead,
        stored.origin,
        model.slopes,
    )
    arrays: dict[str, Any] = {"header": np.frombuffer(msgspec.json.encode(header), np.uint8)}
    arrays |= _arrays_of(model) | {"chips": stored.chips}
    if model.face_space:
        arrays |= {"face_mean": model.face_space.mean, "face_axes": model.face_space.axes}
    if model.first_pass:
        arrays |= {FIRST_PASS + name: each for name, each in _arrays_of(model.first_pass).items()}
    with replacing(path) as file:
        np.savez(file, allow_pickle=False, **arrays)


def _check(header: _Header, arrays: dict[str, Floats]) -> None:
    size, (count, width) = SIZES[header.options.features], arrays["points"].shape
    shapes = {
        "mean": (size,),
        "axes": (size, width),
        "labels": (len(header.origin.photos),),
        "thresholds": (len(header.names),),
        "stranger_lines": (len(header.names),),
        "denied": (np.count_nonzero(arrays["labels"] >= len(header.names)),),
        "chips": (count, CHIP_HEIGHT, CHIP_WIDTH),
        "face_mean": (size,),
    }
    for name, array in arrays.items():
        if array.shape != shapes.get(name, array.shape):
            raise ValueError(f"`{name}` has the shape {array.shape}")
        if array.dtype.name not in _TYPES.get(name, ("float32", "float64")):
            raise ValueError(f"`{name}` holds {array.dtype.name}")
        if array.size and not -LARGEST_VALUE < array.min() <= array.max() < LARGEST_VALUE:
            raise ValueError(f"`{name}` has values that are out of range, or no numbers")
    if not all(abs(slope) < LARGEST_VALUE for slope in header.slopes):
        raise ValueError("its slopes are out of range")
    if count and not width:
        raise ValueError("its projection has no axes")
    if any(not name or "/" in name for name in header.names):
        raise ValueError("a name is empty, or holds a slash")
    labels = arrays["labels"]
    steps = np.diff(labels, prepend=-1)
    in_order = np.isin(steps, (0, 1)).all() and steps[:1].all()
    named_fit = bool(count) <= len(header.names) <= steps.sum()
    if len(labels) != count or not in_order or not named_fit:
        raise ValueError("its labels do not fit its names")
    if "face_axes" in arrays and arrays["face_axes"].shape[:-1] != (size,):
        raise ValueError("its face space does not fit its features")


def _read(path: Path, *, with_chips: bool) -> tuple[_Header, dict[str, Floats]]:
    with open_plain_file(path) as file, np.lib.npyio.NpzFile(file) as archive:
        members = archive.zip.infolist() if archive.zip else []
        packed = any(member.compress_type != zipfile.ZIP_STORED for member in members)
        limit = MAX_BYTES // 10 if packed else MAX_BYTES
        if sum(member.file_size for member in members) > limit:
            raise ModelError(f"{path} is too large: the limit is {limit // 10**6} MB unpacked")
        header = formats.decode(path, archive["header"].tobytes(), FORMAT, _Header)
        if header.is_current:
            wanted = [*_MODEL_ARRAYS, *["chips"] * with_chips]
            wanted += ["face_mean", "face_axes"] * ("face_axes" in archive)
            if FIRST_PASS + "mean" in archive:
                wanted += [FIRST_PASS + name for name in _MODEL_ARRAYS]
        else:
            wanted = ["points", "labels", "chips"]
        arrays = {name: archive[name] for name in wanted}
    _check(header, {name: each for name, each in arrays.items() if not name.startswith(FIRST_PASS)})
    if FIRST_PASS + "mean" in arrays:
        _check(*_first_pass_in(header, arrays))
    return header, arrays


def _fitted_again(header: _Header, arrays: dict[str, Floats], weights: Sequence[Path]) -> Model:
    """A model from other weights, or in an earlier format, is made anew from its own chips."""
    kind, chips = header.options.features, arrays["chips"]
    described = list(map(describer(kind, weights), chips))
    enrolled = Enrolled(
        [header.names[label] if label < len(header.names) else None for label in arrays["labels"]],
        header.origin.photos,
        chips,
        np.array([each.features for each in described], "f4").reshape(-1, SIZES[kind]),
        np.array([each.clarity for each in described]),
    )
    return fit_enrolled(enrolled, header.options, weights)[0]


def load(path: Path, weights: Sequence[Path] = (), *, with_chips: bool = False) -> StoredModel:
    """`weights` are the folders that may hold SFace. The file itself is never changed."""
    try:
        header, arrays = _read(path, with_chips=with_chips)
    except MediaError as error:
        raise ModelError(f"the model {path}: {error}") from None
    except FisherdError as error:
        raise ModelError(str(error)) from None
    except Exception as error:  # zipfile and NumPy raise many kinds
        raise ModelError(
            f"{path} is damaged, half-written or not a model ({str(error)[:120]}). "
            "Copy it again, or run `fisherd train`."
        ) from None
    chips = arrays["chips"] if with_chips else None
    if not header.is_current:
        return StoredModel(_fitted_again(header, arrays, weights), header.origin, chips)
    model = _model_of(header, arrays)
    if "face_axes" in arrays:
        face_space = Projection(arrays["face_mean"], arrays["face_axes"], cosine=False)
        model = replace(model, face_space=face_space)
    if FIRST_PASS + "mean" in arrays:
        model = replace(model, first_pass=_model_of(*_first_pass_in(header, arrays)))
    return StoredModel(model, header.origin, chips)

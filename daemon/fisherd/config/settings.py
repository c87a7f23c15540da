"""Every setting, with its default and its limits. `loading.py` fills them from TOML."""

import os
import re
import socket
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta

from fisherd.domain import Region
from fisherd.system import hanging
from fisherd.system.file_names import is_named_like_a_video

Count = Annotated[int, Meta(ge=1, le=10**9)]
Port = Annotated[int, Meta(ge=1, le=65535)]
Positive = Annotated[float, Meta(gt=0, le=1e9)]
ZeroOrMore = Annotated[float, Meta(ge=0, le=1e9)]
FeatureKind = Literal["auto", "builtin", "sface", "pixels"]

DEFAULT_PUBLISH = "tcp://127.0.0.1:5556"


def data_home() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "fisherd"


def check_regions(regions: tuple[Region, ...]) -> None:
    for x, y, width, height in regions:
        if not (0 <= x < x + width <= 1.001 and 0 <= y < y + height <= 1.001):
            raise ValueError(
                f"`ignore` has {[x, y, width, height]}; give x, y, width and height as shares "
                "of the picture, such as [0.5, 0, 0.5, 1] for its right half"
            )


@dataclass(frozen=True)
class ModelOptions:
    """How a model is trained and served. They are stored in its file."""

    features: FeatureKind = "auto"
    detector: Literal["builtin", "none"] | None = None  # `builtin`, except in a study
    stranger_rate: Annotated[float, Meta(ge=1e-6, le=0.2)] = 0.001
    threshold: Annotated[float, Meta(ge=-1e9, le=1)] | None = None
    # Any of the rest selects the textbook method in place of the adapted one.
    method: Literal["pca", "pca_lda"] | None = None
    standardise: Literal["centre", "zscore", "minmax"] | None = None
    pca_size: Count | str | None = None
    least_eigenvalue: Positive | None = None
    lda_size: Count | None = None
    shrinkage: Annotated[float, Meta(ge=1e-6, le=1e6)] | None = None
    k: Count | None = None
    distance: Literal["euclidean", "cosine"] | None = None
    face_space_limit: Positive | None = None

    def __post_init__(self) -> None:
        size = self.pca_size
        if isinstance(size, str) and not (
            re.fullmatch(r"\d+(\.\d+)?%", size) and 0 < float(size[:-1]) <= 100
        ):
            raise ValueError(f'`pca_size` is "{size}"; give a count, or a share such as "90%"')
        if size and self.least_eigenvalue:
            raise ValueError("give `pca_size` or `least_eigenvalue`, not both")
        if self.face_space_limit and self.features != "pixels":
            raise ValueError('`face_space_limit` needs features = "pixels"')
        if self.method == "pca" and (self.lda_size or self.shrinkage):
            raise ValueError('`lda_size` and `shrinkage` need method = "pca_lda"')
        if self.textbook and self.distance == "euclidean" and (self.threshold or 0) > 0:
            raise ValueError(f"a distance is negated: write `threshold` as -{self.threshold}")

    @property
    def textbook(self) -> bool:
        sizes = (self.pca_size, self.least_eigenvalue, self.lda_size, self.shrinkage, self.k)
        return any(
            (self.features == "pixels", self.method, self.standardise, self.distance, *sizes)
        )


@dataclass(frozen=True)
class SourceSettings:
    input: str = field(repr=False)  # may hold a password
    password_file: Path | None = None
    password_credential: str | None = None
    transport: Literal["tcp", "udp"] = "tcp"
    certificate_sha256: str | None = None
    ignore: tuple[Region, ...] = ()
    min_face: ZeroOrMore = 0
    rotate: Literal[0, 90, 180, 270] = 0
    max_fps: Positive = 10
    frozen_after: ZeroOrMore = 6
    burst: Annotated[float, Meta(ge=0, le=60)] = 0
    finished: Literal["keep", "move", "delete"] = "keep"
    move_to: Path | None = None
    expect_every: ZeroOrMore = 0
    paused: bool = False

    def __post_init__(self) -> None:
        check_regions(self.ignore)
        if not self.input:
            raise ValueError("`input` is empty; give a camera, a URL, a video file or a folder")
        pin = self.certificate_sha256
        if pin is not None and not re.fullmatch(r"[0-9A-Fa-f]{64}", pin.replace(":", "")):
            raise ValueError(
                "`certificate_sha256` must be 64 hexadecimal digits, with or without colons; "
                "`fisherd doctor` shows the camera's"
            )
        if (self.finished == "move") != (self.move_to is not None):
            raise ValueError('finished = "move" and `move_to` go together; give both or neither')

    @property
    def _named_kind(self) -> Literal["camera", "stream"] | None:
        if re.match(r"[A-Za-z][A-Za-z0-9+.-]*://", self.input):
            return "stream"
        if self.input.isdecimal() or re.match(r"/dev/(video|v4l/)", self.input):
            return "camera"
        return None

    @property
    def paths(self) -> list[str | Path]:
        """Its places on a disk or a share. A URL or a numbered camera has none."""
        return [] if self._named_kind else [self.input, *filter(None, [self.move_to])]

    @property
    def hangs(self) -> bool:
        return any(map(hanging.hangs, self.paths))

    @property
    def is_absent(self) -> bool:
        """Whether it is a path that is not there yet, so that `kind` is only a guess."""
        return bool(self.paths) and (self.hangs or not os.path.exists(self.input))

    @property
    def kind(self) -> Literal["camera", "stream", "video", "folder"]:
        """For a path, each call looks at the disk, since what is there may change."""
        if named := self._named_kind:
            return named
        path = Path(self.input)
        if not hanging.hangs(self.input) and os.path.exists(path):
            return "folder" if path.is_dir() else "camera" if path.is_char_device() else "video"
        if is_named_like_a_video(path.suffix):
            return "video"
        return "camera" if re.match(r"/dev/(?!shm/)", self.input) else "folder"


@dataclass(frozen=True)
class EventSettings:
    max_age: Positive = 10
    keep_days: Positive = 30
    max_megabytes: Count = 500
    replay_port: Port | None = None
    curve: bool = False
    snapshot_hours: ZeroOrMore | None = None  # as the page sets it, and otherwise 0
    snapshot_megabytes: Count = 1000


@dataclass(frozen=True)
class MqttSettings:
    host: Annotated[str, Meta(min_length=1)]
    port: Port = 1883
    username: str | None = None
    password_file: Path | None = None
    password_credential: str | None = None
    tls: bool = False
    prefix: Annotated[str, Meta(pattern=r"^[^#+/$][^#+]*$")] = "fisherd"
    discovery_prefix: Annotated[str, Meta(pattern=r"^[^#+/$][^#+]*$")] = "homeassistant"


@dataclass(frozen=True)
class WebSettings:
    enabled: bool = True
    hosts: tuple[str, ...] = ()
    recent_minutes: ZeroOrMore = 30


@dataclass(frozen=True)
class Settings:
    people: Path = field(default_factory=lambda: data_home() / "people")
    state: Path = field(default_factory=lambda: data_home() / "state")
    model: Path | None = None
    publish: str = DEFAULT_PUBLISH
    http: str = "127.0.0.1:9556"
    node: Annotated[str, Meta(min_length=1)] = field(default_factory=socket.gethostname)
    log_names: bool = False
    sources: dict[str, SourceSettings] = field(default_factory=dict)
    recognition: ModelOptions = ModelOptions()
    events: EventSettings = EventSettings()
    mqtt: MqttSettings | None = None
    web: WebSettings = WebSettings()

    def __post_init__(self) -> None:
        for name in self.sources:
            if not re.fullmatch(r"[A-Za-z0-9_-]+", name):
                raise ValueError(f"the source name {name!r} may hold only A-Z, a-z, 0-9, _ and -")
        if not _is_address(self.http):
            raise ValueError(f"`http` is {self.http!r}; give HOST:PORT, such as 127.0.0.1:9556")
        scheme, _, address = self.publish.partition("://")
        if not (address and (scheme == "ipc" or (scheme == "tcp" and _is_address(address)))):
            raise ValueError(f"`publish` is {self.publish!r}; give one such as {DEFAULT_PUBLISH}")

    @property
    def model_path(self) -> Path:
        return self.model or self.state / "model.npz"

    @property
    def journal_path(self) -> Path:
        return self.state / "journal.db"

    @property
    def cache_path(self) -> Path:
        return self.state / "faces.db"

    @property
    def named_people(self) -> str | None:
        """The people folder, unless it is only the default."""
        return None if self.people == data_home() / "people" else os.path.realpath(self.people)

    @property
    def weights_folders(self) -> tuple[Path, ...]:
        """Where fetched weights are looked for. They are installed into the first."""
        return self.state / "weights", data_home() / "state/weights"


def _is_address(text: str) -> bool:
    host, _, port = text.rpartition(":")
    return bool(host) and port.isdecimal() and 0 < int(port) < 65536

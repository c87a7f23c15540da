"""The picture sets: which files may be used, for what, and who is in them."""

import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

# `tune` sets statistics and thresholds; `test` is read by the benchmarks alone.
Split = Literal["train", "tune", "test"]

PORTRAIT_SETS = ("lfw", "cfp", "ytf", "utk", "aaf", "scut", "genki", "generated")
SCENE_SETS = ("wider", "houses")
UTK_GROUPS = {"0": "White", "1": "Black", "2": "Asian", "3": "Indian", "4": "Other"}


@dataclass(frozen=True)
class Entry:
    path: Path
    set_name: str
    person: str
    split: Split


def _crc(text: str) -> int:
    return zlib.crc32(text.encode())


def _person(set_name: str, path: Path) -> str | None:
    """Who is in the picture, or None where it must not be used at all."""
    match set_name:
        case "lfw" | "ytf":  # the two share their people
            name = path.parent.name if set_name == "lfw" else path.stem.rpartition("_")[0]
            return name if _crc(name) % 4 else None
        case "cfp":
            return f"cfp/{path.parent.parent.name}"
        case "aaf" if int(path.stem[-2:]) < 18:
            return None
        case "houses" if path.stem.partition("_")[0].endswith("0"):
            return None
    return f"{set_name}/{path.name}"


def _split(set_name: str, person: str) -> Split:
    lot = _crc(f"split {person}") % 100
    if set_name in ("utk", "aaf") and lot >= 90:
        return "test"
    return "tune" if lot < {"lfw": 15, "ytf": 15, "cfp": 20}.get(set_name, 5) else "train"


def entries(pictures: Path, set_name: str) -> list[Entry]:
    """The usable JPEG files at any depth under `pictures/set_name`."""
    paths = sorted((pictures / set_name).rglob("*.jpg"))
    people = [(path, _person(set_name, path)) for path in paths]
    return [Entry(path, set_name, who, _split(set_name, who)) for path, who in people if who]


def group_of(entry: Entry) -> str | None:
    """The set's own label of ancestry, where it has one."""
    if entry.set_name == "utk":
        return UTK_GROUPS.get(entry.path.name.split("_")[2])
    return "All-Age-Faces" if entry.set_name == "aaf" else None

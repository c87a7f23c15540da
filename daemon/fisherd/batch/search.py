"""Reading the folder of `identify --output` back, as who appears where."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from fisherd import protocol
from fisherd.batch.results import FORMAT, MANIFEST
from fisherd.domain import Reason, Verdict
from fisherd.errors import ConfigError, FisherdError
from fisherd.protocol import File, Identity, Left
from fisherd.system import formats
from fisherd.system.file_names import natural_order, printable


class Appearance(Struct):
    """A face in a photo, or a track in a video under its last verdict."""

    file: str
    offset: float | None  # seconds into the video, of the frame that `box` is in
    until: float | None
    verdict: Verdict
    name: str | None
    reason: Reason | None
    score: float
    box: tuple[int, int, int, int]


class SearchedFile(NamedTuple):
    path: str
    error: str | None
    appearances: list[Appearance]


class _Place(formats.Versioned):
    base: str


def _base_of(folder: Path) -> str:
    """What to put before the folder's relative paths, so that they open from here."""
    path = folder / MANIFEST
    try:
        base = formats.decode(path, path.read_bytes(), FORMAT, _Place).base
    except FileNotFoundError:
        raise ConfigError(
            f"{folder} holds no results. Make them with: fisherd identify {folder} --output DIR"
        ) from None
    except ValueError as error:
        raise FisherdError(f"{path} is damaged ({error})") from None
    return "" if base == printable(os.getcwd()) else base


def _files_in(part: Path, base: str) -> Iterator[SearchedFile]:
    faces: dict[tuple[int | None, int], Identity] = {}
    ends: dict[int | None, float | None] = {}
    for line in part.read_bytes().splitlines():
        match event := protocol.decode(line):
            case Identity():  # a track's later verdict replaces its earlier one
                faces[event.track, 0 if event.track else event.seq] = event
            case Left():
                ends[event.track] = event.offset
            case File():
                path = os.path.join(base, event.file)
                appearances = [
                    Appearance(
                        path,
                        f.offset,
                        ends.get(f.track),
                        f.verdict,
                        f.name,
                        f.reason,
                        f.score,
                        f.box,
                    )
                    for f in sorted(faces.values(), key=lambda face: face.offset or 0)
                ]
                yield SearchedFile(path, event.error, appearances)
                faces, ends = {}, {}
    if faces or ends:
        raise ValueError("it ends within a file's events")


def searched_files(folder: Path) -> Iterator[SearchedFile]:
    """Each file that is done, in the order in which they were read. A run may be going on."""
    base = _base_of(folder)
    for part in sorted(folder.glob("events-*.jsonl"), key=lambda path: natural_order(path.name)):
        try:
            yield from _files_in(part, base)
        except ValueError as error:
            raise FisherdError(
                f"{part} is damaged ({error}). Run `fisherd identify` again, which mends it"
            ) from None

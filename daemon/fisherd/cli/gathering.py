"""Collecting enrolment photos from files, clips and cameras, with the user's own rights."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from PIL.Image import Image

from fisherd import pictures
from fisherd.domain import Frame
from fisherd.errors import ConfigError, MediaError, UnknownFormatError
from fisherd.gallery.people import expand
from fisherd.settings import ModelOptions, Settings, SourceSettings
from fisherd.storage import printable

CLIP_FRAMES_A_SECOND = 5

Offered = tuple[str, bytes]


def _from_file(path: str) -> list[Offered]:
    with pictures.open_plain_file(Path(path)) as file:
        try:
            pictures.suffix_of(file)
        except UnknownFormatError:
            from fisherd import videos
            from fisherd.gallery.picking import pick_views
            from fisherd.pipeline.chain import Observer

            frames = videos.read_file(file, CLIP_FRAMES_A_SECOND)
            views = pick_views(frames, Observer(ModelOptions("builtin"), ()))
            return [(f"{printable(path)}, view {n}", view) for n, view in enumerate(views, 1)]
        file.seek(0)
        return [(printable(path), file.read())]


def from_paths(paths: Sequence[str]) -> tuple[list[Offered], list[dict[str, Any]]]:
    """The photos, and a report line for each file that gave none."""
    if missing := [path for path in paths if not os.path.exists(path)]:
        raise ConfigError(f"{missing[0]} does not exist")
    photos, lines = [], []
    for path in expand(paths):
        try:
            photos += _from_file(path)
        except MediaError as error:
            lines.append({"photo": printable(path), "skipped": str(error), "stored_as": None})
    return photos, lines


def batches(photos: list[Offered], most_bytes: int) -> Iterator[list[Offered]]:
    batch, size = list[Offered](), 0
    for photo in photos:
        if batch and size + len(photo[1]) > most_bytes:
            yield batch
            batch, size = [], 0
        batch.append(photo)
        size += len(photo[1])
    if batch:
        yield batch


class NewestFrame:
    """A camera's sink that only keeps the last frame, and the last fault."""

    frame: Frame | None = None
    cause: str | None = None

    def went_up(self) -> None:
        self.cause = None

    def went_down(self, cause: str) -> None:
        self.cause = cause

    def frame_read(self, *, dropped: bool) -> None:
        pass

    def offer(self, frame: Frame, in_colour: Callable[[], Image], *, patient: bool) -> None:
        self.frame = frame


def from_camera(settings: Settings, name: str, seconds: float) -> list[Offered]:
    from fisherd.service.household import camera_photos
    from fisherd.sources.camera import CameraReader

    source = settings.sources.get(name) or SourceSettings(name)
    if source.kind == "folder":
        raise ConfigError("--from needs a camera: a source's name, a number, a device or a URL")
    sink, stop = NewestFrame(), threading.Event()
    reader = CameraReader(source, sink, stop)
    reader.start()
    try:
        return camera_photos((source, lambda: sink.frame), seconds)
    except MediaError as error:
        raise MediaError(f"{error} ({sink.cause})" if sink.cause else str(error)) from None
    finally:
        stop.set()
        reader.join(1)

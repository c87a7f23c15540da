"""Collecting enrolment photos from files, clips and cameras, with the user's own rights."""

import os
from collections.abc import Sequence

from fisherd.config.settings import Settings, SourceSettings
from fisherd.errors import ConfigError, MediaError
from fisherd.household.requests import Offered, PhotoReport
from fisherd.media import pictures
from fisherd.media.kinds import picture_or_frames
from fisherd.media.plain_files import open_plain_file
from fisherd.media.tree import Unreadable, entries_in
from fisherd.people.picking import pick_views
from fisherd.sources.camera import capture
from fisherd.system.file_names import printable

CLIP_FRAMES_A_SECOND = 5
MOST_BYTES = 250_000_000  # the daemon holds them all while it decodes each


def _numbered(label: str, views: list[bytes]) -> list[Offered]:
    return [Offered(f"{label} {n}", memoryview(view)) for n, view in enumerate(views, 1)]


def capture_views(camera: capture.Camera, seconds: float) -> list[Offered]:
    return _numbered("camera view", pick_views(capture.frames_of(camera, seconds), camera.source))


def _from_file(path: str) -> list[Offered]:
    with open_plain_file(path) as file:
        media = picture_or_frames(file, CLIP_FRAMES_A_SECOND)
        if not isinstance(media, pictures.Picture):
            return _numbered(f"{printable(path)}, view", pick_views(media))
        file.seek(0)
        size = min(os.fstat(file.fileno()).st_size, pictures.MAX_BYTES)  # any more is a trailer
        return [Offered(printable(path), memoryview(file.read(size)))]


def from_paths(paths: Sequence[str]) -> tuple[list[Offered], list[PhotoReport]]:
    """Read the photos, and give a report for each file that holds none.

    All are read at once, since under sudo the right to read them ends with the first change.
    """
    if missing := [path for path in paths if not os.path.exists(path)]:
        raise ConfigError(f"{missing[0]} does not exist")
    photos, lines, size = [], [], 0
    for path in entries_in(paths, trust_links=True):
        if isinstance(path, Unreadable):
            raise path.error
        if not isinstance(path, str):
            continue
        try:
            found = _from_file(path)
        except MediaError as error:
            lines.append(PhotoReport(printable(path), str(error), problem="unusable"))
            continue
        if (size := size + sum(len(photo.data) for photo in found)) > MOST_BYTES:
            raise ConfigError(
                f"these photos are over the limit of {MOST_BYTES // 10**6} MB, and none was added. "
                "Give fewer at a time; a few dozen good ones are plenty."
            )
        photos += found
    return photos, lines


def camera_named(settings: Settings, name: str) -> SourceSettings:
    source = settings.sources.get(name) or SourceSettings(name)
    if source.kind == "folder":
        cameras = [each for each, other in settings.sources.items() if other.kind != "folder"]
        choices = ", ".join([*cameras, "a number such as 0, a device or a URL"])
        what = "a folder" if os.path.isdir(source.input) else "no camera"
        raise ConfigError(f"--from: {name} is {what}; give {choices}")
    return source


def from_camera(source: SourceSettings, seconds: float) -> list[Offered]:
    with capture.opened(source) as sink:
        sink.wait()
        try:
            return capture_views(capture.Camera(source, lambda: sink.frame), seconds)
        except MediaError as error:
            cause = (
                f" ({sink.cause}). Check it, or give photos in place of --from."
                if sink.cause
                else ""
            )
            raise MediaError(f"{error}{cause}") from None

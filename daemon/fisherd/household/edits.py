"""Changing the people folder. The caller keeps training paused meanwhile."""

import hashlib
import io
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from fisherd.config.settings import Settings
from fisherd.domain import Box
from fisherd.errors import PeopleError
from fisherd.media import pictures
from fisherd.people.examine import examine, examine_all
from fisherd.people.folder import NOBODY, person_of, scan_people
from fisherd.people.screening import screen
from fisherd.pipeline.chain import Observer
from fisherd.system.atomic import write_whole
from fisherd.system.file_names import printable, unused_path


@dataclass
class Line:
    """One line of an enrolment report."""

    photo: str
    skipped: str | None = None
    stored_as: str | None = None


def entries_of(folder: Path, name: str) -> list[Path]:
    """All that is this person's, under either spelling, with macOS's `._` companions."""
    return [
        entry
        for entry in sorted(folder.iterdir())
        if person_of(entry.name.removeprefix("._"), is_folder=entry.is_dir()) == name
    ]


def _stored_form(data: bytes, box: Box | None) -> tuple[bytes, str]:
    """A group photo is cut down to its subject, so that nobody else's face is kept."""
    if box is None:
        return data, pictures.Picture(io.BytesIO(data)).suffix
    picture = pictures.decode_colour(io.BytesIO(data))
    return pictures.to_jpeg(picture.crop(pictures.around(box, *picture.size)), 800, 95), ".jpg"


def add_photos(
    settings: Settings, name: str | None, offered: Sequence[tuple[str, bytes]]
) -> list[Line]:
    """Store those that pass the gate. With no name they are counter-examples."""
    folder, observer = settings.people, Observer(settings.recognition, settings.weights_folders)
    photos = scan_people(folder)
    examined = examine_all(folder, photos, observer, settings.cache_path)
    examined += [examine(io.BytesIO(data), observer) for _, data in offered]
    persons = [photo.person for photo in photos] + [name] * len(offered)
    outcomes = screen(persons, examined, comparable=observer.kind != "pixels")[len(photos) :]
    homes = [entry for entry in entries_of(folder, name) if entry.is_dir()] if name else []
    home = homes[0] if homes else folder / (name or NOBODY)
    lines = []
    for (label, data), outcome in zip(offered, outcomes, strict=True):
        lines.append(Line(label, outcome.skipped))
        if not outcome.skipped:
            box = Box(*outcome.record["box"].tolist()) if outcome.examined.crowded else None
            stored, suffix = _stored_form(data, box)
            path = home / (hashlib.sha256(stored).hexdigest()[:12] + suffix)
            home.mkdir(exist_ok=True)
            write_whole(path, stored)
            lines[-1].stored_as = printable(str(path.relative_to(folder)))
    return lines


def remove_person(folder: Path, name: str) -> None:
    """A link is removed, never what it leads to."""
    for entry in entries_of(folder, name):
        if entry.is_dir() and not entry.is_symlink():
            shutil.rmtree(entry)
        else:
            entry.unlink()


def remove_photos(folder: Path, paths: Sequence[str]) -> int:
    """Only a path that the scan itself gives is ever touched."""
    found = [p for p in scan_people(folder) if printable(p.path) in paths] if paths else []
    for photo in found:
        (folder / photo.path).unlink()
    return len(found)


def rename_person(folder: Path, name: str, new_name: str) -> None:
    entries, home = entries_of(folder, name), folder / new_name
    if not entries:
        raise PeopleError(f"nobody called {name} is enrolled")
    if entries_of(folder, new_name):
        raise PeopleError(f"{new_name} is enrolled already")
    if entries[0].is_dir():
        entries.pop(0).rename(home)
    home.mkdir(exist_ok=True)
    for entry in entries:
        entry.rename(unused_path(home / ("more" if entry.is_dir() else f"photo{entry.suffix}")))

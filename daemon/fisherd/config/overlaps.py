"""Folders that lie in one another in a way that would destroy, repeat or enrol files."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from fisherd.config.settings import Settings, SourceSettings
from fisherd.domain import NOBODY
from fisherd.errors import ConfigError
from fisherd.system.file_names import is_clutter, printable
from fisherd.system.places import folders_and_links, real, way_down

FIX = "Give each a folder of its own."
STATE_FOLDERS = ("keys", "snapshots", "staged", "visits", "weights")


class Place(NamedTuple):
    """A path, and the setting that it comes from."""

    key: str
    path: Path

    def __str__(self) -> str:
        target = "" if real(self.path) == self.path else f", which leads to {real(self.path)}"
        return printable(f"`{self.key}` ({self.path}{target})")


def unwatched_folders(settings: Settings, source: SourceSettings) -> list[Path]:
    """The folders that a source passes over if they lie below its own."""
    return [settings.state, settings.people, *filter(None, [source.move_to])]


def _holds(outer: Place, inner: Place) -> bool:
    """Whether `inner` is `outer`, or lies where a walk of `outer` would come."""
    names = way_down(outer.path, inner.path)
    return names is not None and not any(map(is_clutter, names))


def _first(harm: str, pairs: Iterator[tuple[Place, Place]]) -> Iterator[str]:
    """Describe the first of these (outer, inner) pairs, if there is one."""
    for outer, inner in pairs:
        relation = "lies inside" if way_down(outer.path, inner.path) else "is the same as"
        yield f"{inner} {relation} {outer}: {harm}"
        return


def _nested(one: Place, others: list[Place]) -> Iterator[tuple[Place, Place]]:
    both_ways = (pair for other in others for pair in ((other, one), (one, other)))
    return (pair for pair in both_ways if _holds(*pair))


class _Layout:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.state = Place("state", settings.state)
        # The state folder may hold other things, so only these parts of it are out of bounds.
        self.state_parts = [Place("state", settings.state / name) for name in STATE_FOLDERS]
        found = [
            Place("people", path)
            for path in folders_and_links(settings.people)
            if not any(
                is_clutter(name) and name != NOBODY
                for name in path.relative_to(settings.people).parts
            )
        ]
        self.linked_photos = [place for place in found if os.path.isfile(place.path)]
        self.people = [place for place in found if not os.path.isfile(place.path)]
        kinds = {name: source.kind for name, source in settings.sources.items()}
        self.folders = [name for name, kind in kinds.items() if kind == "folder"]
        self.inputs = {
            name: Place(f"sources.{name}.input", Path(source.input))
            for name, source in settings.sources.items()
            if kinds[name] in ("folder", "video")
        }

    def _taken_by(self, name: str, places: list[Place]) -> Iterator[tuple[Place, Place]]:
        """Those of the places whose files that source would take."""
        folder = self.inputs[name]
        root = real(folder.path)
        unwatched = map(real, unwatched_folders(self.settings, self.settings.sources[name]))
        below = [path for path in unwatched if root in path.parents]
        for place in places:
            if _holds(folder, place) and not any(map(real(place.path).is_relative_to, below)):
                yield folder, place

    def _shared(self, name: str, places: list[Place]) -> Iterator[tuple[Place, Place]]:
        """Those of the places that hold the source's folder, or that it would take files from."""
        yield from ((p, self.inputs[name]) for p in places if _holds(p, self.inputs[name]))
        yield from self._taken_by(name, places)

    def of_people(self) -> Iterator[str]:
        if self.settings.model:
            return
        pairs = [(folder, self.state) for folder in self.people]
        pairs += [(part, folder) for part in self.state_parts for folder in self.people]
        harm = "fisherd's own files would be taken for someone's photos"
        yield from _first(harm, (pair for pair in pairs if _holds(*pair)))

    def of_input(self, name: str, source: SourceSettings) -> Iterator[str]:
        if source.finished != "keep":
            harm = f"enrolment photos would be {source.finished}d"
            yield from _first(harm, self._shared(name, self.people + self.linked_photos))
        elif not self.settings.model:
            harm = "enrolment photos would be announced as visits, and uploads enrolled"
            yield from _first(harm, self._shared(name, self.people))
        harm = "fisherd would read its own files without end"
        yield from (
            list(_first(harm, self._taken_by(name, [self.state])))
            or _first(harm, self._shared(name, self.state_parts))
        )
        for other, place in self.inputs.items():
            is_same = way_down(self.inputs[name].path, place.path) == ()
            if other != name and not (is_same and other < name):  # say that only once
                yield from _first("both would take the same files", self._taken_by(name, [place]))

    def of_move_to(self, target: Place) -> Iterator[str]:
        # Files keep their subfolders as they move, so they can land anywhere below the target.
        for name in self.folders:
            yield from _first("moved files would be read again", self._shared(name, [target]))
        if not self.settings.model:
            yield from _first("moved files would be enrolled", _nested(target, self.people))
        harm = "moved files would be mixed with fisherd's own"
        own = [self.state] * _holds(target, self.state) + self.state_parts
        yield from _first(harm, _nested(target, own))


def overlaps(settings: Settings) -> Iterator[str]:
    """Describe each harmful overlap, naming its two settings. A source that hangs is left out."""
    answering = {name: source for name, source in settings.sources.items() if not source.hangs}
    layout = _Layout(replace(settings, sources=answering))
    yield from layout.of_people()
    for name in layout.folders:
        yield from layout.of_input(name, source := answering[name])
        if source.move_to:
            yield from layout.of_move_to(Place(f"sources.{name}.move_to", source.move_to))


def refuse_overlaps(settings: Settings) -> None:
    if found := list(overlaps(settings)):
        raise ConfigError(". ".join([*found, FIX]))

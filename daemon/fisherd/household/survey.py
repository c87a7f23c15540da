"""The people folder as it is now, photo by photo. Every change is planned from one of these."""

import os
import sqlite3
from collections.abc import Collection, Sequence
from functools import cached_property
from pathlib import Path

from fisherd.config.settings import Settings
from fisherd.errors import FisherdError
from fisherd.people import names
from fisherd.people.examine import examine_all
from fisherd.people.folder import denied_name, owners_in, scan_people, without_photos
from fisherd.people.name_changes import PersonName
from fisherd.people.screening import Outcome, by_person, in_use, screen
from fisherd.pipeline.observer import Observer


class Survey:
    def __init__(self, settings: Settings) -> None:
        self.root = settings.people
        self.observer = Observer(settings.recognition, settings.weights_folders)
        self.comparable = self.observer.kind != "pixels"
        photos = scan_people(self.root, may_name=True)
        try:
            examined = examine_all(self.root, photos, self.observer, settings.cache_path)
        except sqlite3.Error as error:
            raise FisherdError(
                f"nothing was changed, since {settings.cache_path} cannot be written: {error}"
            ) from None
        self.outcomes = self.screen(
            [Outcome(p.person, p.path, each) for p, each in zip(photos, examined, strict=True)]
        )

    def screen(self, photos: Sequence[Outcome]) -> list[Outcome]:
        """What training would make of these photos."""
        return screen(
            [photo.person for photo in photos],
            [photo.examined for photo in photos],
            comparable=self.comparable,
            paths=[photo.path for photo in photos],
        )

    def leave_out(self, paths: Collection[str]) -> None:
        self.outcomes = self.screen([each for each in self.outcomes if each.path not in paths])

    @cached_property
    def everyone(self) -> list[str]:
        """The names of those with photos, and of those with only an empty folder."""
        with_photos = list(by_person(self.outcomes))
        return with_photos + without_photos(self.root, with_photos)

    def photos_of(self, name: str) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.person == name]

    def enrolled(self, name: str) -> list[Outcome]:
        return in_use(self.photos_of(name))

    def counter_examples(self, name: str | None) -> list[Outcome]:
        """The counter-examples that deny this name; with None, those that deny every name."""
        return [
            outcome
            for outcome in in_use(self.outcomes)
            if outcome.person is None
            and names.key(denied_name(outcome.path) or "") == names.key(name or "")
        ]

    def entries_of(self, name: str, *, under: str = "") -> list[str]:
        """The person's top-level folders and files, in every spelling. `under` may be `NOBODY`."""
        person = PersonName.among(self.everyone, name)
        return [
            os.path.join(under, entry.name)
            for entry, owner in owners_in(self.root / under).items()
            if person.matches(owner) and (entry.is_dir() or not under)
        ]

    def home_of(self, name: str, *, under: str = "") -> str:
        """The folder for the person's new photos, which need not exist."""
        homes = [path for path in self.entries_of(name, under=under) if (self.root / path).is_dir()]
        homes.sort(key=lambda path: names.normal(Path(path).name) != name)
        return homes[0] if homes else os.path.join(under, name)

    def is_behind_a_link(self, path: str) -> bool:
        return any((self.root / folder).is_symlink() for folder in Path(path).parents[:-1])

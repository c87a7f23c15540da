"""Changes to the people, the same whether the daemon or a command holds the lock."""

import difflib
from collections.abc import Callable
from dataclasses import dataclass, field

from fisherd import protocol
from fisherd.errors import FisherdError, PeopleError
from fisherd.events.recorder import Recorder
from fisherd.household import edits
from fisherd.household.edits import Line
from fisherd.household.roster import Person, counter_examples, roster
from fisherd.models.reloader import Reloader
from fisherd.people import names
from fisherd.people.folder import NOBODY, owner_of, scan_people
from fisherd.sources.camera.capture import Camera, photos_from
from fisherd.visits import history
from fisherd.visits.recent import Recent


@dataclass
class Household:
    reloader: Reloader
    recent: Recent
    with_journal: Callable[[Callable[[Recorder], int]], int]  # runs it on the journal's thread
    publish: Callable[[protocol.Event], None]
    cameras: dict[str, Callable[[], Camera]] = field(default_factory=dict)

    def _must_own_the_model(self) -> None:
        if model := self.reloader.settings.model:
            raise FisherdError(
                f"this daemon serves {model} and never trains. Change the people where that "
                "file is made, run `fisherd train`, and replace it."
            )

    def _must_know(self, name: str, known: set[str]) -> None:
        if name not in known and not self.with_journal(lambda journal: journal.has_named(name)):
            spellings = {other.casefold(): other for other in known}
            close = difflib.get_close_matches(name.casefold(), spellings, 1)
            hint = f" Did you mean {spellings[close[0]]}?" if close else ""
            raise PeopleError(f"nobody called {name} is enrolled or in the journal.{hint}")

    def enrol(self, name: str | None, photos: list[tuple[str, bytes]]) -> list[Line]:
        self._must_own_the_model()
        with self.reloader.paused():
            lines = edits.add_photos(self.reloader.settings, name and names.checked(name), photos)
            skipped = self.reloader.refresh().origin.skipped
        for line in lines:
            line.skipped = line.skipped or skipped.get(line.stored_as or "")
        return lines

    def capture(self, source: str, seconds: float) -> list[tuple[str, bytes]] | None:
        """None if that is no camera of this daemon's, by name or by input."""
        return photos_from(self.cameras[source](), seconds) if source in self.cameras else None

    def correct(self, seq: int, name: str | None) -> Line:
        """Say who was in a sighting; None for nobody enrolled."""
        sighting = self.recent.find(seq)
        if sighting is None:
            raise FisherdError(
                f"event {seq} is no identity event, or its face is no longer in memory"
            )
        name = None if name is None else names.checked(name)
        self._must_own_the_model()
        with self.reloader.paused():
            if sighting.stored_as:  # a second correction takes the first back
                edits.remove_photos(self.reloader.settings.people, [sighting.stored_as])
            (line,) = self.enrol(name, [(f"event {seq}", sighting.jpeg())])
            sighting.stored_as = line.stored_as
        event, sighting.corrected_to = sighting.event, name or ""
        self.publish(
            protocol.Corrected(source=event.source, corrects=seq, track=event.track, name=name)
        )
        return line

    def forget(self, name: str) -> tuple[int, int]:
        """Returns how many photos and events were erased."""
        name, reloader, photos = names.normal(name), self.reloader, 0
        folder = None if reloader.settings.model else reloader.settings.people
        with reloader.paused():
            stored, on_disk = reloader.stored, scan_people(folder) if folder else []
            paths = [*stored.origin.photos, *stored.origin.skipped] if stored else []
            enrolled = set(map(owner_of, paths)) - {NOBODY}
            if name in enrolled:
                self._must_own_the_model()
            known = enrolled | {photo.person for photo in on_disk if photo.person}
            self._must_know(name, known)
            try:
                if folder:
                    # Their counter-examples serve no one now, and one may be of them after all.
                    edits.remove_photos(folder, counter_examples(stored)[name] if stored else [])
                    edits.remove_person(folder, name)
                    photos = sum(photo.person == name for photo in on_disk)
                    reloader.refresh(after_removal=True)
            finally:
                try:
                    events = self.with_journal(lambda journal: journal.rename(name, None, known))
                finally:
                    self.recent.clear()  # last, to catch the work that was in flight
        return photos, events

    def address(self) -> str:
        return self.reloader.settings.http

    def rename(self, name: str, new_name: str) -> None:
        self._must_own_the_model()
        name, new_name = names.normal(name), names.checked(new_name)
        with self.reloader.paused():
            edits.rename_person(self.reloader.settings.people, name, new_name)
            self.reloader.refresh()
            self.with_journal(lambda journal: journal.rename(name, new_name))
        for sighting in self.recent.newest_first():
            if sighting.closest == name:
                sighting.closest, sighting.nearest = new_name, None
                sighting.event.name = sighting.event.name and new_name

    def remove_photo(self, path: str) -> None:
        self._must_own_the_model()
        with self.reloader.paused():
            if not edits.remove_photos(self.reloader.settings.people, [path]):
                raise PeopleError("there is no such photo")
            self.reloader.refresh(after_removal=True)

    def people(self, *, fresh: bool = True) -> list[Person]:
        reloader = self.reloader
        stored = reloader.refresh() if fresh and not reloader.settings.model else reloader.stored
        everyone = roster(stored) if stored else []
        seen = history.last_seen(reloader.settings.journal_path, (p.name for p in everyone))
        for person in everyone:
            if person.name in seen:
                person.last_seen = protocol.timestamp(seen[person.name])
        return everyone

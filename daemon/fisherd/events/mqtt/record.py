"""What Home Assistant has been told, so that entities keep their ids and none is left behind.

It is kept in `mqtt.json`, and holds no person's name.
"""

import logging
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain, count, islice
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct, field

from fisherd.events.mqtt.topics import short_hash
from fisherd.system import formats
from fisherd.system.atomic import write_whole

log = logging.getLogger(__name__)

FILE = "mqtt.json"
FORMAT = 1
MOST_PEOPLE = 100  # who have entities
MOST_PUSHED_SOURCES = 20
MOST_PLACES = 10


class Lineage(NamedTuple):
    former_names: Sequence[str] = ()  # oldest first
    photo: str | None = None  # marks one of their files, also after its folder is renamed by hand


Everyone = Mapping[str, Lineage]  # by name


def _latest(items: Iterable[str], most: int) -> list[str]:
    """The last `most` different ones."""
    return list(dict.fromkeys(reversed(list(items))))[:most][::-1]


class Record(Struct):
    format: int
    device: str  # the node's name when its entities were first made
    roots: list[str] = field(default_factory=list)  # each that was used
    discovery_prefixes: list[str] = field(default_factory=list)
    people: dict[str, str] = field(default_factory=dict)  # ids by the name's hash, oldest first
    photos: dict[str, str] = field(default_factory=dict)  # the name's hash, by `Lineage.photo`
    sources: list[str] = field(default_factory=list)
    pushed_sources: list[str] = field(default_factory=list)  # which only their sightings tell of
    pictures: dict[str, str] = field(default_factory=dict)  # by source; see `Sightings.shown`
    # Home Assistant may have been away when these were sent, so they last until it next says hello.
    gone_people: list[str] = field(default_factory=list)
    gone_sources: list[str] = field(default_factory=list)
    must_erase: bool = False

    @property
    def all_sources(self) -> list[str]:
        return self.sources + self.pushed_sources

    def _listed_ids(self) -> list[str]:
        return list(islice(self.people.values(), MOST_PEOPLE))

    def with_entities(self, names: Iterable[str]) -> dict[str, str]:
        """The ids of those who have entities, by name."""
        listed = set(self._listed_ids())
        ids = {name: self.people[short_hash(name)] for name in names}
        return {name: person for name, person in ids.items() if person in listed}

    def note_place(self, root: str, discovery_prefix: str) -> None:
        self.roots = _latest([*self.roots, root], MOST_PLACES)
        self.discovery_prefixes = _latest([*self.discovery_prefixes, discovery_prefix], MOST_PLACES)

    def set_people(self, everyone: Everyone) -> bool:
        """Give each an id. Someone who was renamed keeps theirs. True if a name has gone."""
        present = {short_hash(name): name for name in everyone}
        new = {key: everyone[name] for key, name in present.items() if key not in self.people}
        heirs = {self.photos.get(each.photo or ""): key for key, each in new.items()}
        heirs |= {short_hash(was): key for key, each in new.items() for was in each.former_names}
        before, people = self._listed_ids(), dict[str, str]()
        for key, person in self.people.items():
            if heir := key if key in present else heirs.get(key):
                people.setdefault(heir, person)
        taken = set(people.values())
        for key, name in present.items():
            if key not in people:
                # By their first name, so that they get the same id after a spell with no photos.
                first = (each for each in everyone[name].former_names if each not in everyone)
                choices = chain(first, [name], (f"{name}/{number}" for number in count()))
                people[key] = next(each for each in map(short_hash, choices) if each not in taken)
                taken.add(people[key])
        has_gone = not self.people.keys() <= present.keys()
        self.people = people
        self.photos = {each.photo: short_hash(n) for n, each in everyone.items() if each.photo}
        gone = (person for person in self.gone_people + before if person not in taken)
        self.gone_people = _latest(gone, MOST_PEOPLE)
        return has_gone

    def set_sources(self, configured: Collection[str], pushed: Iterable[str] = ()) -> None:
        """If too many were pushed, the one that has been quiet for longest gives way."""
        before, self.sources = self.all_sources, list(configured)
        others = (name for name in (*self.pushed_sources, *pushed) if name not in configured)
        self.pushed_sources = _latest(others, MOST_PUSHED_SOURCES)
        gone = (name for name in self.gone_sources + before if name not in self.all_sources)
        self.gone_sources = _latest(gone, MOST_PUSHED_SOURCES)

    def all_was_heard(self) -> None:
        self.gone_people, self.gone_sources, self.must_erase = [], [], False


def read(state: Path, node: str) -> Record:
    path = state / FILE
    try:
        text = path.read_bytes()
        return formats.decode(path, text, FORMAT, Record)
    except FileNotFoundError:
        return Record(FORMAT, node)
    except (msgspec.DecodeError, UnicodeError) as error:
        log.error("%s is damaged (%s). Home Assistant may get new entities.", path, error)
        return Record(FORMAT, node, must_erase=True)


def write(state: Path, record: Record) -> None:
    try:
        write_whole(state / FILE, msgspec.json.encode(record))
    except OSError as error:
        log.error("%s could not be written: %s", state / FILE, error.strerror)

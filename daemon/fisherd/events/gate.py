"""The gate that events pass at their commit, if people were renamed or forgotten meanwhile."""

from collections.abc import Sequence
from functools import cached_property

from msgspec import Struct

from fisherd.people import names
from fisherd.people.mentions import Mentions
from fisherd.protocol import Event, File, Identity, Left


class NameChange(Struct, frozen=True, dict=True):
    """A person gets a new name, or with None is forgotten."""

    old: str
    new: str | None
    others: tuple[str, ...] = ()  # people with like names, who stay as they are
    former: tuple[str, ...] = ()  # what a forgotten person was called before

    def applies_to(self, name: str | None) -> bool:
        return bool(name and names.key(name) == names.key(self.old) and name not in self.others)

    def name_after(self, name: str | None) -> str | None:
        return self.new if self.applies_to(name) else name

    def path_after(self, path: str | None) -> str | None:
        """A rename leaves paths alone, so that they still lead to their files."""
        return self._mentions.erased_from(path) if path and self.new is None else path

    @cached_property
    def _mentions(self) -> Mentions:
        return Mentions([self.old, *self.former], self.others)


def _apply(change: NameChange, events: Sequence[Event]) -> None:
    theirs = [e for e in events if isinstance(e, Identity | Left) and change.applies_to(e.name)]
    # Only their own files lose the name, since any other event must give a path that exists.
    files = {event.file for event in theirs if isinstance(event, Identity)}
    for event in events:
        if isinstance(event, Identity | File) and event.file in files:
            event.file = change.path_after(event.file)
    for event in theirs:
        event.name = change.new
        if change.new is None:
            event.verdict = "uncertain"
            if isinstance(event, Identity):
                event.reason = "borderline"


class Gate:
    """Work notes the `generation` before it takes the model, and shows it again at its commit."""

    def __init__(self) -> None:
        self._changes: list[NameChange] = []
        self.generation = 0  # how many of the changes the served model is known to reflect

    def add(self, change: NameChange) -> None:
        self._changes.append(change)

    def model_is_current(self) -> None:
        self.generation = len(self._changes)

    def name_now(self, name: str | None, generation: int) -> str | None:
        for change in self._changes[generation:]:
            name = change.name_after(name)
        return name

    def forgot_since(self, generation: int) -> bool:
        return any(change.new is None for change in self._changes[generation:])

    def update(self, events: Sequence[Event], generation: int) -> None:
        """Bring the events' names up to date, in place."""
        for change in self._changes[generation:]:
            _apply(change, events)

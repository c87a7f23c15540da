"""The gate that events pass at their commit, if people were renamed or forgotten meanwhile."""

from collections.abc import Sequence

from fisherd.people.name_changes import Forgetting, NameChange
from fisherd.protocol import Event, File, Identity, Left


def _apply(change: NameChange, events: Sequence[Event]) -> None:
    sightings = (event for event in events if isinstance(event, Identity | Left))
    theirs = [event for event in sightings if change.person.matches(event.name)]
    # Only their own files lose the name, since any other event must give a path that exists.
    files = {event.file for event in theirs if isinstance(event, Identity)}
    for event in events:
        if isinstance(event, Identity | File) and event.file in files:
            event.file = change.path_after(event.file)
    for event in theirs:
        event.name = change.name_after(event.name)
        if isinstance(change, Forgetting):
            event.verdict = "uncertain"
            if isinstance(event, Identity):
                event.reason = "borderline"


class Gate:
    """Updates the names in work that began before a rename or a forget.

    Work notes the `generation` before it takes the model, and gives it back at its commit.
    """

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
        return any(isinstance(change, Forgetting) for change in self._changes[generation:])

    def update(self, events: Sequence[Event], generation: int) -> None:
        """Bring the events' names up to date, in place."""
        for change in self._changes[generation:]:
            _apply(change, events)

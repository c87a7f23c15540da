"""What renaming or forgetting a person does to the names and paths in events."""

from collections.abc import Collection, Sequence
from functools import cached_property

from msgspec import Struct

from fisherd.people import names
from fisherd.people.mentions import Mentions, fold


class PersonName(Struct, frozen=True):
    """One person's name. It matches in any case, unless that spelling is someone else's."""

    name: str
    namesakes: tuple[str, ...] = ()  # other people whose names equal or contain this one

    @classmethod
    def among(
        cls, everyone: Collection[str], typed: str, former_names: Sequence[str] = ()
    ) -> "PersonName":
        """The person whom `typed` means. They need not be one of `everyone`."""
        name = names.spelling_among(everyone, typed)
        folded = [fold(each) for each in (name, *former_names)]
        others = (other for other in everyone if other != name)
        return cls(name, tuple(o for o in others if any(part in fold(o) for part in folded)))

    def matches(self, name: str | None) -> bool:
        return bool(name and names.key(name) == names.key(self.name) and name not in self.namesakes)


class Renaming(Struct, frozen=True, tag=True):
    person: PersonName
    new_name: str

    def name_after(self, name: str | None) -> str | None:
        return self.new_name if self.person.matches(name) else name

    def path_after(self, path: str | None) -> str | None:
        """Paths stay as they are, so that they still lead to their files."""
        return path


class Forgetting(Struct, frozen=True, dict=True, tag=True):
    person: PersonName
    former_names: tuple[str, ...] = ()

    def name_after(self, name: str | None) -> str | None:
        return None if self.person.matches(name) else name

    def path_after(self, path: str | None) -> str | None:
        return path and self._mentions.erased_from(path)

    @cached_property
    def _mentions(self) -> Mentions:
        return Mentions([self.person.name, *self.former_names], self.person.namesakes)


NameChange = Renaming | Forgetting

"""What `forget` notes of a person, to find their pictures once their photos and name are gone."""

from typing import Literal

from msgspec import Struct

Shows = Literal["them", "others", "unknown"]


class Traces(Struct):
    pictures: list[str]  # of the visits that bear their name
    space: str | None
    faces: list[bytes]  # each is `packed`

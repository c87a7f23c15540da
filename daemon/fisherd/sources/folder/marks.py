"""What the journal keeps of a finished file, to know it again."""

import os
from typing import NamedTuple

import msgspec

FORMAT = 2  # JSON. Format 1 is the first two or three numbers alone, and is used where it will do


class Signature(NamedTuple):
    size: int
    modified_ns: int
    changed_ns: int  # also moves when permissions change

    @classmethod
    def of(cls, status: os.stat_result) -> "Signature":
        return cls(status.st_size, status.st_mtime_ns, status.st_ctime_ns)


class Part(NamedTuple):
    """The first `size` bytes of a clip."""

    size: int
    digest: str


class Mark(msgspec.Struct, frozen=True, omit_defaults=True):
    size: int
    modified_ns: int
    changed_ns: int | None = None  # of a file that failed, which is tried again when this moves
    announced: Part | None = None  # of a clip, which may yet grow
    format: int = 1

    @classmethod
    def of(cls, signature: Signature, *, failed: bool, announced: Part | None = None) -> "Mark":
        changed_ns = signature.changed_ns if failed else None
        return cls(signature.size, signature.modified_ns, changed_ns, announced)

    @classmethod
    def parse(cls, text: str | None) -> "Mark | None":
        """None for no mark, or a damaged one. Its file is then read again."""
        try:
            if text and text.startswith("{"):
                return msgspec.json.decode(text, type=cls)
            size, modified_ns, *changed_ns = map(int, (text or "").split())
        except (ValueError, TypeError, msgspec.DecodeError):
            return None
        return cls(size, modified_ns, *changed_ns[:1])  # type: ignore[arg-type]

    @property
    def text(self) -> str:
        numbers = (self.size, self.modified_ns, self.changed_ns)
        if self == Mark(*numbers):
            return " ".join(str(number) for number in numbers if number is not None)
        return msgspec.json.encode(msgspec.structs.replace(self, format=FORMAT)).decode()

    @property
    def failed(self) -> bool:
        return self.changed_ns is not None

    def fits(self, signature: Signature) -> bool:
        """Whether the file is as it was when it was finished."""
        is_same = (self.size, self.modified_ns) == signature[:2]
        return is_same and self.changed_ns in (None, signature.changed_ns)

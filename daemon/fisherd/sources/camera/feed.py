"""What an open camera gives, whatever its kind."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator
from typing import NamedTuple

from fisherd.domain import Frame


class Shot(NamedTuple):
    frame: Frame
    stamp: int | None = None  # on the camera's own clock, if it has one
    is_due: bool = True  # or else it is over `max_fps`


class Feed(ABC):
    @abstractmethod
    def shots(self, count: Callable[[bool], None]) -> Generator[Shot]:
        """`count` is told of each frame that arrives, and whether it was dropped."""

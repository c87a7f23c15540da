"""Slow results, kept on disk between runs."""

import pickle
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")


def cached(path: Path, make: Callable[[], T]) -> T:
    """What is stored at `path`. If nothing is, `make` is called first and its result stored."""
    if not path.exists():
        made = make()
        with path.with_suffix(".part").open("wb") as file:
            pickle.dump(made, file, protocol=5)
        path.with_suffix(".part").replace(path)
        return made
    with path.open("rb") as file:
        return pickle.load(file)

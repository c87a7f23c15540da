"""Paths on a share whose server is away, where any call may wait for ever."""

import os
import threading
from collections.abc import Iterable
from pathlib import Path

PATIENCE_SECONDS = 2.0  # for a first look, which holds up the start
HUNG_SECONDS = 15  # for a call on a folder that is in use
NO_ANSWER = "the folder does not answer"
MOVE_TO_HANGS = "the `move_to` folder does not answer"

_waiting: dict[str, threading.Thread] = {}


def hangs(path: str | Path) -> bool:
    """Whether a look at the path takes too long. Then it stays true until `look_again`."""
    if (name := os.fspath(path)) not in _waiting:
        look = threading.Thread(target=os.path.exists, args=[name], name="look", daemon=True)
        look.start()
        look.join(PATIENCE_SECONDS)
        if look.is_alive():
            _waiting[name] = look
    return name in _waiting


def look_again(paths: Iterable[str | Path]) -> None:
    """Forget that these hung, if they have answered since.

    The caller must then make the checks that were left out meanwhile.
    """
    for name in map(str, paths):
        if (look := _waiting.get(name)) and not look.is_alive():
            _waiting.pop(name, None)

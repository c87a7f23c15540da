"""Paths on a share whose server is away, where any call may wait for ever."""

import os
import threading
from pathlib import Path

PATIENCE_SECONDS = 2.0  # for a first look, which holds up the start
HUNG_SECONDS = 15  # for a call on a folder that is in use
NO_ANSWER = "the folder does not answer"
MOVE_TO_HANGS = "the `move_to` folder does not answer"

_waiting: dict[str, threading.Thread] = {}


def hangs(path: str | Path) -> bool:
    """Whether a look at the path takes too long. Then it stays true until `still_hangs` is not."""
    if (name := os.fspath(path)) not in _waiting:
        look = threading.Thread(target=os.path.exists, args=[name], name="look", daemon=True)
        look.start()
        look.join(PATIENCE_SECONDS)
        if look.is_alive():
            _waiting[name] = look
    return name in _waiting


def still_hangs(path: str | Path) -> bool:
    """For whoever will make the checks that were left out while the path hung."""
    if (look := _waiting.get(name := os.fspath(path))) and not look.is_alive():
        _waiting.pop(name, None)
    return hangs(name)

"""Opening only ordinary files: a pipe or a device would hang its reader."""

import os
import stat
from pathlib import Path
from typing import BinaryIO

from fisherd.errors import MediaError


def open_plain_file(path: Path | str, *, follow_links: bool = True) -> BinaryIO:
    flags = os.O_RDONLY | os.O_NONBLOCK | (0 if follow_links else os.O_NOFOLLOW)
    try:
        if not stat.S_ISREG(os.stat(path).st_mode):
            raise MediaError("not an ordinary file")
        return os.fdopen(os.open(path, flags), "rb")
    except OSError as error:
        raise MediaError(f"cannot be read: {error.strerror}") from None

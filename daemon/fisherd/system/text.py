"""Text for people to read."""

import re

from fisherd.system.file_names import printable


def plural(count: int, one: str, many: str = "") -> str:
    return f"{count} {one if count == 1 else many or one + 's'}"


def for_terminal(text: str) -> str:
    """Control characters as escapes, so that a name cannot steer the terminal."""
    if text.isprintable():
        return text
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda m: ascii(m[0])[1:-1], printable(text))

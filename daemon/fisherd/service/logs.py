"""Logging to a terminal or to journald."""

import logging
import os
import sys
from collections import Counter

REPEATS, WINDOW_SECONDS = 5, 300
_PRIORITIES = {logging.CRITICAL: 2, logging.ERROR: 3, logging.WARNING: 4, logging.INFO: 6}


class RepeatFilter(logging.Filter):
    """Logs a repeated message a few times, and then only counts it until the next window."""

    def __init__(self) -> None:
        super().__init__()
        self._window = 0
        self._seen: Counter[object] = Counter()
        self._held: Counter[object] = Counter()

    def filter(self, record: logging.LogRecord) -> bool:
        if getattr(record, "always", False):
            return True
        if (window := int(record.relativeCreated / 1000 / WINDOW_SECONDS)) != self._window:
            self._held = Counter({key: n - REPEATS for key, n in self._seen.items() if n > REPEATS})
            self._window, self._seen = window, Counter()
        subject = record.args[0] if isinstance(record.args, tuple) and record.args else None
        key = (record.msg, subject if isinstance(subject, str) else None)
        self._seen[key] += 1
        if held := self._held.pop(key, 0):
            record.msg = f"{record.msg} ({held} more like it were not logged)"
        return self._seen[key] <= REPEATS


class _Journald(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        priority = _PRIORITIES.get(record.levelno, 7)
        return "\n".join(f"<{priority}>{line}" for line in super().format(record).splitlines())


def to_journald() -> bool:
    status = os.fstat(sys.stderr.fileno())
    return os.environ.get("JOURNAL_STREAM") == f"{status.st_dev}:{status.st_ino}"


def start_logging() -> None:
    handler = logging.StreamHandler()
    plain = logging.Formatter("%(asctime)s %(levelname)-7s %(message)s", "%H:%M:%S")
    handler.setFormatter(_Journald() if to_journald() else plain)
    handler.addFilter(RepeatFilter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("fisherd").setLevel(logging.INFO)
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)

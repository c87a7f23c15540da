"""A wall clock that a test can set, for the processes that it starts. It uses libfaketime."""

import os
from pathlib import Path

from tests.harness import need

HOUR, DAY, YEAR = 3600, 86400, 365 * 86400


class FakeClock:
    def __init__(self, folder):
        library = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)
        need(library, "libfaketime")
        self._file = folder / "clock"
        self.environment = os.environ | {
            "LD_PRELOAD": str(library),
            "FAKETIME_TIMESTAMP_FILE": str(self._file),
            "FAKETIME_NO_CACHE": "1",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
            "FAKETIME_FORCE_MONOTONIC_FIX": "0",
            "NO_FAKE_STAT": "1",
        }
        self.set_ahead(0)

    def set_ahead(self, seconds):
        (new := self._file.with_suffix(".new")).write_text(f"{seconds:+d}\n")
        new.replace(self._file)

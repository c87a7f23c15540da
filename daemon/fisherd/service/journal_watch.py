"""The thread that checks the journal for damage, and repairs it while events go on."""

import logging
import threading
import time

from fisherd.errors import FisherdError
from fisherd.events import journal, repair
from fisherd.events.editor import JournalEditor

log = logging.getLogger(__name__)

LEAST_PAUSE, RETRY_SECONDS = 30.0, 60.0
PAUSE_FOR_EACH_SECOND = 2000  # of checking, so that a large journal is checked less often


def watch_journal(editor: JournalEditor, keep_seconds: float, stop: threading.Event) -> None:
    check_at, pause = 0.0, 1.0
    while not stop.wait(pause):
        pause = 1.0
        try:
            if time.monotonic() >= check_at and not editor.recorder.fault:
                began = time.thread_time()
                editor.check()
                cost = time.thread_time() - began
                check_at = time.monotonic() + max(LEAST_PAUSE, cost * PAUSE_FOR_EACH_SECOND)
                repair.expire_damaged_copy(editor.path, keep_seconds)
            if journal.repair_request(editor.path).exists():
                editor.repair()
        except (FisherdError, OSError) as error:
            log.error("Checking the journal failed: %s", str(error))
            pause = RETRY_SECONDS

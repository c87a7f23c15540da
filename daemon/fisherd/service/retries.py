"""Finishing the changes to the people that a crash or a failure left."""

import logging
import threading

from fisherd.household.steps import ChangeRunner
from fisherd.models.reloader import Reloader

log = logging.getLogger(__name__)

FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 5.0, 120.0


def resume_changes(changes: ChangeRunner, reloader: Reloader) -> None:
    with reloader.paused():
        changes.resume()
    if fault := changes.fault:
        log.error("%s.", fault.capitalize())


def retry_changes(changes: ChangeRunner, reloader: Reloader, stop: threading.Event) -> None:
    """Resume unfinished changes until `stop`, less and less often while they keep failing."""
    pause = FIRST_PAUSE_SECONDS
    while not stop.wait(pause):
        if changes.log.unfinished:
            resume_changes(changes, reloader)
        pause = min(2 * pause, LONGEST_PAUSE_SECONDS) if changes.fault else FIRST_PAUSE_SECONDS

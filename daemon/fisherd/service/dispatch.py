"""Getting a request to the household: through the daemon if one runs, and otherwise directly."""

import os
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import cast

from fisherd.config.loading import make_default_people
from fisherd.config.settings import Settings
from fisherd.errors import FisherdError
from fisherd.events.journal import side_path
from fisherd.household.changes import ChangeLog
from fisherd.household.requests import Enrol, FinishChanges, HouseholdRequest, R, Request
from fisherd.service import control, restoring
from fisherd.system import state

LOCK_WAIT_SECONDS = 60


def perform(settings: Settings, request: Request[R]) -> R:
    """Run a command's request. This may change the process's user and working folder."""
    state.act_as_owner(settings.state)
    deadline = time.monotonic() + LOCK_WAIT_SECONDS
    while (lock := state.try_lock(settings.state)) is None:
        with suppress(control.NoDaemonError):
            return control.ask(settings, request)
        if time.monotonic() > deadline:
            raise FisherdError(f"another fisherd command is busy with {settings.state}; try later")
        time.sleep(0.1)
    from fisherd.household.offline import offline_household  # it loads the networks

    os.chdir("/")  # a training child would import from this folder
    restoring.finish(settings)
    make_default_people(settings)
    if isinstance(request, Enrol) and not settings.model_path.exists():
        settings.people.mkdir(parents=True, exist_ok=True)
    with lock, offline_household(settings) as household:
        return cast(R, household.perform(cast(HouseholdRequest, request)))


def finish_interrupted_changes(settings: Settings) -> None:
    """Finish what a crash left, before the history is read. A daemon does that itself."""
    if restoring.is_pending(settings.state) and (lock := state.try_lock(settings.state)):
        with lock:
            restoring.finish(settings)
    unfinished = ChangeLog(settings.state).unfinished
    is_left = unfinished or side_path(settings.journal_path).exists()
    if is_left and not control.is_served(settings.state):
        if unfinished and unfinished[0].folder and not settings.named_people:
            settings = replace(settings, people=Path(unfinished[0].folder))
        perform(settings, FinishChanges())

"""Training in a child process at low priority, so that recognition keeps its pace."""

from collections.abc import Callable
from concurrent.futures import wait
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path

from fisherd.config.settings import Settings
from fisherd.errors import FisherdError, ModelError
from fisherd.models import model_file, training
from fisherd.system.processes import Workers, move_to_background


def train_into(settings: Settings, output: Path) -> None:
    options, weights = settings.recognition, settings.weights_folders
    model_file.save(training.train(settings.people, options, weights, settings.cache_path), output)


def _cause_of(error: BaseException) -> str:
    if isinstance(error, BrokenProcessPool):
        return "its process died, most likely for lack of memory"
    if isinstance(error, FisherdError):
        return str(error)
    # Not an OSError's path, which may hold a name: this message is logged.
    return getattr(error, "strerror", None) or repr(error)[:500]


def train_in_child(settings: Settings, output: Path, keep_waiting: Callable[[], bool]) -> bool:
    """Write a new model to `output`. Return False, and stop, as soon as `keep_waiting` does."""
    workers = Workers(1, move_to_background)
    try:
        trained = workers.submit(train_into, settings, output)
        while wait([trained], timeout=0.01).not_done:
            if not keep_waiting():
                return False
    finally:
        workers.kill()
    if error := trained.exception():
        raise ModelError(f"training failed: {_cause_of(error)}")
    return True

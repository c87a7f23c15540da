"""Training in a child process at low priority, so that recognition keeps its pace."""

import os
import pickle
import sys
from collections.abc import Callable
from pathlib import Path

from fisherd.config.settings import Settings
from fisherd.errors import FisherdError, ModelError
from fisherd.models import model_file, training
from fisherd.system import processes


def train_in_child(settings: Settings, output: Path, keep_waiting: Callable[[], bool]) -> bool:
    """False if `keep_waiting`, which is called many times a second, gave up."""
    with processes.start(__name__) as child:
        assert child.stdin
        assert child.stdout
        try:
            pickle.dump((settings, output), child.stdin)
            child.stdin.flush()
            while child.poll() is None:
                if not keep_waiting():
                    return False
        finally:
            child.kill()
        if child.returncode:
            cause = child.stdout.read().decode() or f"it ended with status {child.returncode}"
            raise ModelError(f"training failed: {cause}")
    return True


def _main() -> None:
    os.nice(10)
    settings, output = pickle.load(sys.stdin.buffer)
    processes.exit_when_closed(sys.stdin.fileno())
    try:
        options, weights = settings.recognition, settings.weights_folders
        stored = training.train(settings.people, options, weights, settings.cache_path)
        model_file.save(stored, output)
    except Exception as error:  # the parent reports it
        known = isinstance(error, FisherdError)
        cause = str(error) if known else getattr(error, "strerror", None) or repr(error)
        print(cause[:500], end="")
        sys.exit(1)


if __name__ == "__main__":
    _main()

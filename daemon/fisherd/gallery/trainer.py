"""Training in a child process at low priority, so that recognition keeps its pace."""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from pathlib import Path

from fisherd.errors import FisherdError, ModelError
from fisherd.gallery import model_file, training
from fisherd.settings import Settings

CACHE = "faces.db"


def train_in_child(settings: Settings, output: Path, keep_waiting: Callable[[], bool]) -> bool:
    """False if `keep_waiting`, which is called many times a second, gave up."""
    command = [sys.executable, "-P", "-m", __name__]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    # Its own session keeps Ctrl-C from reaching it; the end of its input stops it.
    with subprocess.Popen(command, start_new_session=True, **pipes) as child:  # type: ignore[call-overload]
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


def _exit_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def _main() -> None:
    os.nice(10)
    settings, output = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    try:
        options, weights = settings.recognition, settings.weights_folders
        model_file.save(
            training.train(settings.people, options, weights, settings.state / CACHE), output
        )
    except Exception as error:  # the parent reports it
        known = isinstance(error, FisherdError)
        print(
            str(error if known else getattr(error, "strerror", None) or repr(error))[:500], end=""
        )
        sys.exit(1)


if __name__ == "__main__":
    _main()

"""Small sites to back up and to restore onto."""

import os
import shutil
from contextlib import closing

from fisherd.config.settings import Settings
from fisherd.events.recorder import Recorder
from tests.harness.events import seen
from tests.harness.faces import photo


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def small_site(root, name):
    settings = Settings(people=root / "people", state=root / "state")
    for folder in (settings.people / name, settings.state):
        folder.mkdir(parents=True)
    shutil.copy(photo("Ann", 1), settings.people / name / os.fsdecode(b"caf\xe9.pgm"))
    with closing(Recorder(settings)) as recorder:
        recorder.record([seen(name)], {})
    return settings

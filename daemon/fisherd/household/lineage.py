"""Each person's former names and first photo, by which MQTT knows them after a rename."""

from contextlib import suppress
from pathlib import Path

from fisherd.events.mqtt.record import Lineage
from fisherd.household.changes import ChangeLog
from fisherd.models.model_file import StoredModel


def lineages(stored: StoredModel, people: Path, changes: ChangeLog) -> dict[str, Lineage]:
    first_photos: dict[int, str] = {}
    for label, path in zip(stored.model.labels.tolist(), stored.origin.photos, strict=True):
        first_photos.setdefault(label, path)
    found = {}
    for label, name in enumerate(stored.model.names):
        photo = None
        with suppress(OSError):  # a model that was made elsewhere comes without its photos
            status = (people / first_photos[label]).stat()
            photo = f"{status.st_ino} {status.st_size} {status.st_mtime_ns}"
        found[name] = Lineage(changes.former_names(name), photo)
    return found

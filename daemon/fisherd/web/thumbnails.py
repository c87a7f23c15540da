"""Small pictures of the enrolled photos, cut to the face that the model uses."""

import os
import threading
from collections import OrderedDict
from typing import BinaryIO

from PIL import Image, ImageOps

from fisherd import protocol
from fisherd.domain import Box
from fisherd.errors import MediaError
from fisherd.media import pictures
from fisherd.media.plain_files import open_plain_file
from fisherd.models.model_file import StoredModel
from fisherd.models.reloader import Reloader
from fisherd.people.examine import Examined, examine
from fisherd.pipeline.observer import Observer
from fisherd.recognition import knn

SIDE = 224
MOST_KEPT = 1200  # of about 8 kB each


def _face_in_use(stored: StoredModel, path: str, examined: Examined) -> int | None:
    """Its place among the photo's faces. None if a skipped photo has no face, or several."""
    if len(examined.faces) == 1:
        return 0
    if not len(examined.faces) or path in stored.origin.skipped:
        return None
    model = stored.model
    point = model.points[stored.origin.photos.index(path)]
    faces = model.projection(examined.faces["features"])
    return int(knn.scores(point[None], faces, cosine=model.projection.cosine).argmax())


def _thumbnail(file: BinaryIO, stored: StoredModel, path: str, observer: Observer) -> bytes:
    picture, examined = pictures.decode_colour(file), examine(file, observer)
    if (face := _face_in_use(stored, path, examined)) is None:
        square = ImageOps.pad(picture, (SIDE, SIDE), color="grey")
    else:
        box = Box(*examined.faces["box"][face].tolist())
        crop: Image.Image = picture.crop(pictures.around(box, *picture.size))
        square = ImageOps.fit(crop.rotate(90 * examined.turns[face], expand=True), (SIDE, SIDE))
    return pictures.to_jpeg(square, SIDE, quality=80)


class Thumbnails:
    """Finding the face is slow, so the latest ones are kept in memory."""

    def __init__(self, reloader: Reloader) -> None:
        self._reloader, self._settings = reloader, reloader.settings
        self._kept: OrderedDict[tuple[str, int, int], bytes] = OrderedDict()
        self._lock = threading.Lock()

    def follow(self, event: protocol.Event) -> None:
        """Let go of those whose photos a new model lacks, as after `forget`."""
        if isinstance(event, protocol.Model) and self._kept and (stored := self._reloader.stored):
            listed = {*stored.origin.photos, *stored.origin.skipped}
            with self._lock:
                for key in [key for key in self._kept if key[0] not in listed]:
                    del self._kept[key]

    def of(self, path: str) -> bytes | None:
        """Only a path that the model itself lists is opened."""
        stored = self._reloader.stored
        if not stored or (path not in stored.origin.skipped and path not in stored.origin.photos):
            return None
        if self._settings.model:  # its photos are on another machine
            return None
        try:
            with open_plain_file(self._settings.people / path) as file:
                status = os.fstat(file.fileno())
                key = path, status.st_size, status.st_mtime_ns
                if (jpeg := self._kept.get(key)) is None:
                    observer = Observer(stored.model.options, self._settings.weights_folders)
                    jpeg = _thumbnail(file, stored, path, observer)
        except MediaError:  # its line among the skipped photos says why
            return None
        with self._lock:
            if stored is self._reloader.stored:
                self._kept[key] = jpeg
                self._kept.move_to_end(key)
            if len(self._kept) > MOST_KEPT:
                self._kept.popitem(last=False)
        return jpeg

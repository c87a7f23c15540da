"""Choosing a few sharp, varied views of one person from a video."""

from collections.abc import Iterable

import numpy as np
from PIL import Image

from fisherd.config.settings import ModelOptions, SourceSettings
from fisherd.domain import Frame
from fisherd.errors import MediaError
from fisherd.media import pictures
from fisherd.people.examine import subjects
from fisherd.people.likeness import AGREES
from fisherd.pipeline.cuttings import face_crop
from fisherd.pipeline.frames import prepared, rotated
from fisherd.pipeline.observer import ANY_SOURCE, Observer, is_wanted

MOST_VIEWS = 8
MOST_CANDIDATES = 400
TOO_ALIKE = 0.95


def pick_views(frames: Iterable[Frame], source: SourceSettings = ANY_SOURCE) -> list[bytes]:
    """JPEG crops of whoever is most often alone in view."""
    observer, found, why = Observer(ModelOptions("builtin"), ()), [], "no face came into view"
    for raw in frames:
        frame = prepared(rotated(raw, source.rotate))
        faces = (face for face in observer.faces(frame) if is_wanted(face, frame, source))
        views = subjects([observer.view(frame, face) for face in faces])
        if len(views) > 1:
            why = "several people were in view; film one at a time"
        elif views and views[0].unfit:
            why = f"no view was good enough ({views[0].unfit})"
        elif views:
            face = views[0].face
            crop = pictures.to_jpeg(Image.fromarray(face_crop(frame.image, face)), 400, 95)
            found.append((face.blur, observer.describe(views[0]).features, crop))
            if len(found) >= MOST_CANDIDATES:
                break
    if not found:
        raise MediaError(why)
    found.sort(key=lambda candidate: candidate[0])
    features = np.stack([described for _, described, _ in found])
    cosines = features @ features.T
    typical = int(cosines.sum(axis=1).argmax())
    same_person = np.flatnonzero(cosines[typical] > AGREES + 0.1)
    sharp = same_person[: max(MOST_VIEWS, len(same_person) * 2 // 3)]
    chosen = [typical]
    while len(chosen) < MOST_VIEWS:
        nearest = cosines[sharp][:, chosen].max(axis=1)
        if nearest.min() > TOO_ALIKE:
            break
        chosen.append(int(sharp[nearest.argmin()]))
    return [found[i][2] for i in chosen]

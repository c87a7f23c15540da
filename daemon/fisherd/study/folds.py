"""Dividing photos into folds, so that none is tested against a copy of itself."""

from collections.abc import Sequence

import numpy as np
import scipy.ndimage
import scipy.sparse.csgraph

from fisherd.domain import CHIP_WIDTH, Floats
from fisherd.people.examine import Examined
from fisherd.people.folder import Photo
from fisherd.recognition.projection import unit_rows

FOLDS = 5
SAME_PICTURE = 0.96  # correlation of two chips: a resized copy, or the next frame of a video


def near_duplicate_groups(examined: Sequence[Examined]) -> Floats:
    """A group number for each photo."""
    owners = np.array([i for i, each in enumerate(examined) for _ in each.faces], int)
    if not len(owners):
        return np.arange(len(examined))
    chips = np.concatenate([each.faces["chip"] for each in examined]).astype(np.float32)
    small = chips.reshape(len(chips), -1, 2, CHIP_WIDTH // 2, 2).mean(axis=(2, 4))
    small = scipy.ndimage.gaussian_filter(small, (0, 0.7, 0.7))  # alignment is never exact
    # Without its broad shading, which every face under one light shares.
    detail = unit_rows(np.diff(small, axis=1).reshape(len(chips), -1))
    pairs = [
        np.argwhere(detail[at : at + 2000] @ detail.T > SAME_PICTURE) + np.array([at, 0])
        for at in range(0, len(detail), 2000)
    ]
    one, other = owners[np.concatenate(pairs)].T
    links = scipy.sparse.coo_array((np.ones(len(one)), (one, other)), shape=(len(examined),) * 2)
    return scipy.sparse.csgraph.connected_components(links, directed=False)[1]  # type: ignore[no-any-return]


def photo_folds(photos: Sequence[Photo], groups: Floats) -> Floats:
    """A fold for each photo, the same within a group; -1 for a person's only group.

    Neighbours in name order share a fold, since they often come from one sitting.
    """
    groups_of: dict[str | None, dict[int, None]] = {}
    for photo, group in zip(photos, groups.tolist(), strict=True):
        groups_of.setdefault(photo.person, {})[group] = None
    fold_of: dict[int, int] = {}
    for person, own in groups_of.items():
        for place, group in enumerate(own):
            fold_of.setdefault(group, place * FOLDS // len(own) if person and len(own) > 1 else -1)
    return np.array([fold_of[group] for group in groups.tolist()], int)

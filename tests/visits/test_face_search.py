import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fisherd.visits.face_search import FaceSearch
from fisherd.visits.packing import packed
from fisherd.visits.picture_files import Note
from fisherd.visits.traces import Traces

HERS, *OTHERS = map(packed, np.eye(4))
faces = st.sampled_from([HERS, *OTHERS])
scenes = st.tuples(
    st.sampled_from(["ours", "ours", "another"]),
    faces | st.just(b""),
    st.none() | st.lists(faces, max_size=3),
)


def note_of(space, own, others):
    others = None if others is None else b"".join(others)
    return Note(1, 0, (0, 0, 1, 1), 1, True, space, own, 1, None, True, others)


def expected(space, own, others):
    if space == "ours" and HERS in (own, *(others or ())):
        return "them"
    return "others" if space == "ours" and own and others is not None else "unknown"


@given(st.lists(scenes | st.none(), max_size=8))
def test_each_picture_in_a_batch_is_judged_by_its_own_faces(batch):
    found = FaceSearch(Traces([], "ours", [HERS])).in_pictures([s and note_of(*s) for s in batch])
    assert found == [expected(*scene) if scene else "unknown" for scene in batch]


def test_damaged_features_are_unknown_and_do_not_shift_the_next_pictures():
    notes = [note_of("ours", face, []) for face in (OTHERS[0][:-2], HERS, OTHERS[0])]
    found = FaceSearch(Traces([], "ours", [HERS])).in_pictures(notes)
    assert found == ["unknown", "them", "others"]

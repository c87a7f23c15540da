import json
import shutil
import unicodedata

import cv2
import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fisherd.config.settings import ModelOptions
from fisherd.errors import ModelError, PeopleError
from fisherd.media import pictures
from fisherd.models import model_file, training
from fisherd.people import examine
from fisherd.people.folder import scan_people
from tests.harness import faces


def train(folder, cache=None):
    return training.train(folder, ModelOptions(), (), cache)


def test_every_layout_is_read_in_natural_order(tmp_path):
    decomposed = unicodedata.normalize("NFD", "Zoë")
    files = ["s1/10.pgm", "s1/2.pgm", "orl3_7.bmp", "Solo.jpg", f"{decomposed}/a.jpg", "Zoë/b.jpg"]
    files += ["subject02.happy", ".nobody/x.jpg", "s1/Thumbs.db", "s1/._2.pgm", ".DS_Store"]
    for file in files:
        (tmp_path / file).parent.mkdir(exist_ok=True)
        (tmp_path / file).touch()
    (tmp_path / "s1/loop").symlink_to(tmp_path)
    found = scan_people(tmp_path)
    assert [p.person for p in found] == [
        "Solo",
        "Zoë",
        "Zoë",
        "orl3",
        "s1",
        "s1",
        "subject02",
        None,
    ]
    assert [p.path for p in found if p.person == "s1"] == ["s1/2.pgm", "s1/10.pgm"]
    with pytest.raises(PeopleError, match="cannot be read"):
        scan_people(tmp_path / "missing")


def test_each_bad_photo_is_skipped_with_its_reason(tmp_path):
    ann = faces.enrol(tmp_path) / "Ann"
    shutil.copy(ann / "1.pgm", ann / "copy.pgm")
    shutil.copy(faces.photo("Bea", 8), ann / "bea.pgm")
    shutil.copy(faces.photo(35, 8), ann / "stranger.pgm")
    (ann / "notes.txt").write_text("hello")
    pair = [(faces.face(35, 1), 50, 50), (faces.face("Ann", 9), 300, 50)]
    made = {
        "room": faces.scene(),
        "blurred": cv2.GaussianBlur(faces.face("Ann", 8), (0, 0), 4),
        "group": faces.scene(pair),
        "others": faces.scene([pair[0], (faces.face(40, 1), 300, 50)]),
    }
    for name, picture in made.items():
        cv2.imwrite(str(ann / f"{name}.png"), picture)
    stored = train(tmp_path)
    assert stored.origin.skipped == {
        "Ann/copy.pgm": "a duplicate of another photo",
        "Ann/bea.pgm": "looks like Bea",
        "Ann/stranger.pgm": "unlike this person's other photos",
        "Ann/notes.txt": "not a picture in a known format, or cut short",
        "Ann/room.png": "no face found",
        "Ann/blurred.png": "the face is blurred",
        "Ann/others.png": "2 faces, and none is clearly this person; crop it",
    }
    recogniser = stored.recogniser(())
    for person, name in ((35, None), ("Bea", "Bea"), ("Ann", "Ann")):
        assert recogniser.photo(pictures.read(faces.photo(person, 10)))[0].match.name == name


def test_only_changed_photos_are_examined_again(tmp_path, monkeypatch):
    folder, cache, calls, real = (
        faces.enrol(tmp_path / "people"),
        tmp_path / "faces.db",
        [],
        examine.examine,
    )
    cache.write_bytes(b"damaged" * 1000)
    train(folder, cache)
    monkeypatch.setattr(examine, "examine", lambda *a: calls.append(1) or real(*a))
    faces.enrol(folder, {"New": 35}, [1, 2])
    cached = train(folder, cache)
    assert len(calls) == 2
    assert np.array_equal(cached.model.points, train(folder).model.points)


def test_a_model_survives_its_file(stored, model_path):
    loaded = model_file.load(model_path, with_chips=True)
    probe = np.random.default_rng(0).normal(size=(1, 256))
    assert (loaded.origin, loaded.model.match(probe)) == (stored.origin, stored.model.match(probe))
    assert np.array_equal(loaded.chips, stored.chips)


def rewritten(source, target, header=None, **arrays):
    with np.load(source) as original:
        text = json.dumps(json.loads(original["header"].tobytes()) | (header or {})).encode()
        np.savez(target, **{**original, "header": np.frombuffer(text, np.uint8), **arrays})
    return target


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"header": {"format": 3, "options": "anything"}}, "has format 3"),
        ({"header": {"names": ["a"] * 6}}, "damaged"),
        ({"mean": np.full(256, np.nan)}, "damaged"),
        ({"stranger_lines": np.zeros(2)}, "damaged"),
        ({"denied": np.zeros(1, "i4")}, "damaged"),
        ({"axes": np.zeros((3, 3))}, "damaged"),
        ({"labels": np.arange(30)[::-1]}, "damaged"),
        ({"points": np.array([{"a": 1}], object)}, "damaged"),
    ],
)
def test_a_wrong_model_is_refused(model_path, tmp_path, change, words):
    with pytest.raises(ModelError, match=words):
        model_file.load(rewritten(model_path, tmp_path / "m.npz", **change))


def test_a_model_from_other_weights_is_made_again_from_its_chips(stored, model_path, tmp_path):
    origin = msgspec.to_builtins(stored.origin) | {"weights": "others"}
    points = np.zeros_like(stored.model.points)
    model = model_file.load(
        rewritten(model_path, tmp_path / "m.npz", {"origin": origin}, points=points)
    ).model
    assert model.names == stored.model.names
    assert np.allclose(model.points, stored.model.points)
    assert np.allclose(model.thresholds, stored.model.thresholds)


@given(st.floats(0, 0.999), st.integers(0, 255))
def test_a_damaged_model_is_refused_or_unchanged(stored, model_path, place, flip):
    data, path = bytearray(model_path.read_bytes()), model_path.with_name("damaged.npz")
    at = int(place * len(data))
    data[at] ^= flip
    path.write_bytes(data if flip else data[:at])
    try:
        model = model_file.load(path).model
    except ModelError:
        return
    assert flip
    assert model.names == stored.model.names
    assert np.array_equal(model.points, stored.model.points)
    assert np.array_equal(model.projection.axes, stored.model.projection.axes)

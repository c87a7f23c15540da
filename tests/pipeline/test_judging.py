"""SFace is spent only where it can change a verdict, and nothing is lost by that."""

from dataclasses import replace

import numpy as np
import onnxruntime
import pytest

from fisherd.config.settings import ModelOptions
from fisherd.domain import Frame
from fisherd.errors import ModelError
from fisherd.models import model_file, training
from fisherd.vision import sface_graph
from tests.harness import faces
from tests.harness.faces import face, scene
from tests.pipeline.test_burst import story
from tests.pipeline.test_video import EMPTY, SPOILS, Camera, approach, walk


@pytest.fixture
def recogniser(stored_with_sface, weights):
    return stored_with_sface.recogniser(weights)


@pytest.fixture
def described(recogniser, monkeypatch):
    """The samples that SFace has been run on."""
    samples, complete = [], recogniser.observer.complete

    def counting(sample):
        samples.extend([sample] * (not sample.description))
        return complete(sample)

    monkeypatch.setattr(recogniser.observer, "complete", counting)
    return samples


def photo_of(picture):
    return Frame(scene([(picture, 200, 100)]))


def test_the_quick_graph_gives_the_files_own_results(weights, stored_with_sface):
    original = (weights[0] / "sface.onnx").read_bytes()
    quick = b"".join(sface_graph.with_quick_prelu(original))
    assert b"\x05PRelu" in original
    assert b"\x05PRelu" not in quick
    picture = np.random.default_rng(0).uniform(0, 255, (1, 3, 112, 112)).astype("f")
    want, got = (
        onnxruntime.InferenceSession(each).run(None, {"data": picture})[0]
        for each in (original, quick)
    )
    assert got == pytest.approx(want, abs=1e-3 * float(abs(want).max()))


def test_the_first_pass_spares_most_strangers_and_changes_no_name(recogniser, described):
    members = [face(name, number) for name in faces.HOUSEHOLD for number in (7, 8, 9, 10)]
    members += [spoil(face(name, 7)) for name in faces.HOUSEHOLD for spoil in SPOILS.values()]
    strangers = [face(person, 1) for person in range(13, 41)]
    thorough = replace(recogniser, model=replace(recogniser.model, first_pass=None))

    def names(recogniser, pictures):
        return [[s.match.name for s in recogniser.photo(photo_of(p))] for p in pictures]

    assert not any(map(any, names(recogniser, strangers)))
    assert len(described) < len(strangers) / 2
    assert names(recogniser, members) == names(thorough, members)


def test_a_name_always_rests_on_sface(recogniser, described):
    (seen,) = recogniser.photo(photo_of(face("Ann", 7)))
    assert (seen.match.name, len(described)) == ("Ann", 1)
    assert Camera(recogniser).play(walk("Ann", 3)).story() == [(1, "Ann")]
    assert len(described) == 3


@pytest.mark.parametrize(("person", "verdict"), [("Ann", "Ann"), (35, "stranger")])
def test_a_long_visit_takes_few_descriptions(recogniser, described, person, verdict):
    frames = [scene([(face(person, 7), 100 + 3 * (i % 9), 100)]) for i in range(200)]
    assert Camera(recogniser).play(frames + EMPTY).story() == [(1, verdict), (1, "left")]
    assert len(described) <= 7


def test_someone_who_comes_nearer_is_described_near(recogniser, described):
    keeping = replace(recogniser, keeps_pictures=True)
    camera = Camera(keeping).play(approach(35) + EMPTY)
    assert camera.story() == [(1, "stranger"), (1, "left")]
    assert sum(sample.view.face.box.size > 70 for sample in described) >= 3
    assert len(described) <= 5
    assert camera.happenings[0].faceprint.space.startswith("sface")


@pytest.mark.parametrize(("steps", "is_named_in_view"), [(4, False), (15, True)])
def test_sface_names_whom_the_first_pass_does_not_know(recogniser, steps, is_named_in_view):
    first_pass = recogniser.model.first_pass
    blind = replace(first_pass, thresholds=np.full(5, 2.0), stranger_lines=np.full(5, -1.0))
    camera = Camera(replace(recogniser, model=replace(recogniser.model, first_pass=blind)))
    assert bool(camera.play(walk("Ann", steps)).story()) == is_named_in_view
    assert camera.play(EMPTY).story() == [(1, "Ann"), (1, "left")]


def test_a_glance_does_not_overrule_sface(recogniser, monkeypatch):
    """A double takes Ann's place, whom only SFace can tell from her."""
    frames = [scene([(face("Ann", 7), 100 + 3 * (i % 9), 100)]) for i in range(120)]
    camera = Camera(recogniser).play(frames[:20])
    (double,) = recogniser.photo(photo_of(face(35, 7)))
    description = recogniser.observer.complete(double.sample)

    def complete(sample):
        sample.description = sample.description or description
        return sample.description

    monkeypatch.setattr(recogniser.observer, "complete", complete)
    assert camera.play(frames[20:]).story()[:2] == [(1, "Ann"), (1, "left")]


def test_a_burst_describes_no_photo_twice(recogniser, described):
    photos = [recogniser.photo(photo_of(face("Ann", number))) for number in (7, 8, 9)]
    assert story(recogniser, photos) == [(2, "Ann")]
    assert len(described) == 3


def test_a_chosen_threshold_is_not_overruled_by_a_first_pass(weights, stored_with_sface, tmp_path):
    options = ModelOptions("sface", threshold=-0.5)
    lenient = training.train(faces.enrol(tmp_path, {"Ann": 5}), options, weights)
    (seen,) = lenient.recogniser(weights).photo(photo_of(face(35, 1)))
    assert seen.match.name == "Ann"


def test_the_model_file_holds_the_first_pass(stored_with_sface, recogniser, weights, tmp_path):
    model_file.save(stored_with_sface, path := tmp_path / "model.npz")
    loaded = model_file.load(path, weights).recogniser(weights)
    for person in ("Ann", 35):
        (one,), (other,) = (each.photo(photo_of(face(person, 7))) for each in (recogniser, loaded))
        assert one.match == other.match
    assert other.sample.description is None
    with np.load(path) as arrays:
        damaged = dict(arrays) | {"first_points": arrays["first_points"][1:]}
    np.savez(path, **damaged)
    with pytest.raises(ModelError, match="damaged"):
        model_file.load(path, weights)

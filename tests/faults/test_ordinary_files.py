"""Files as devices really save them. Each gives the name that the plain photo or clip gives."""

import io
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from fisherd.config.settings import ModelOptions
from fisherd.domain import Box
from fisherd.media import pictures
from fisherd.people.examine import examine_all
from fisherd.people.folder import scan_people
from fisherd.pipeline.observer import Observer
from fisherd.protocol import seconds_of
from fisherd.vision import network
from fisherd.vision.detect import Detector
from tests.harness import faces, files
from tests.harness.daemon import json_lines
from tests.harness.files import ffmpeg, saved

ROOM = faces.scene([(faces.face("Ann", 7), 120, 100)])
detect = Detector().detect


@pytest.fixture
def identify(model_path):
    """Each file's identity events, by its name. All must be read without an error."""

    def run(*arguments):
        events, found = json_lines("identify", "--model", model_path, *arguments), defaultdict(list)
        assert [e for e in events if e["type"] == "file" and e["error"]] == []
        for event in (e for e in events if e["type"] == "identity"):
            found[Path(event["file"]).name].append(event)
        return found

    return run


def centre(event):
    return Box(*event["box"]).centre


def test_huge_photos_and_panoramas(tmp_path, identify):
    photos = {
        "108.jpg": ((12000, 9000), 2),
        "200.jpg": ((16320, 12240), 2),
        "panorama.jpg": ((16000, 2000), 0.6),
        "tall.jpg": ((1800, 9000), 0.6),
    }
    for name, (size, times) in photos.items():
        (tmp_path / name).write_bytes(files.huge_jpeg(size, "Ann", 1500, 1500, times))
    found = identify(tmp_path)
    for name, (_, times) in photos.items():
        (event,) = found[name]
        assert event["name"] == "Ann", name
        assert abs(centre(event) - (1500 + 1500j) - (46 + 62j) * times) < 14 * times


def test_every_face_of_a_crowd_is_reported_and_drawn(tmp_path, identify):
    names = list(faces.HOUSEHOLD)
    small = {name: files.enlarged(name, 0.75) for name in names}
    places = {(80 * x, 90 * y): names[(x + y) % 5] for x in range(33) for y in range(30)}
    crowd = faces.scene([(small[who], *at) for at, who in places.items()], (2640, 2700))
    (tmp_path / "crowd.jpg").write_bytes(saved(crowd, quality=95))
    events = identify(tmp_path / "crowd.jpg", "--draw", tmp_path / "drawn")["crowd.jpg"]
    found = {(centre(e).real // 80 * 80, centre(e).imag // 90 * 90): e["name"] for e in events}
    assert len(events) == len(found) == 990
    assert all(name in (None, places[at]) for at, name in found.items())
    assert len(list((tmp_path / "drawn").iterdir())) == 1


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_photo_on_its_side_gives_the_same_names_and_its_own_boxes(recogniser, turns):
    for person in [*faces.HOUSEHOLD, *faces.OTHERS]:
        for room in (faces.face(person, 8), faces.scene([(faces.face(person, 8), 120, 100)])):
            (plain,) = recogniser.photo(pictures.decode(io.BytesIO(saved(room, "PNG"))))
            lying = saved(np.rot90(room, turns), "PNG")
            (seen,) = recogniser.photo(pictures.decode(io.BytesIO(lying)))
            assert (seen.match.verdict, seen.match.name) == (plain.match.verdict, plain.match.name)
            x, y, width, height = plain.frame.source_box(plain.view.face.box)
            mask = np.zeros_like(room)
            mask[y : y + height, x : x + width] = 1
            wanted = Image.fromarray(np.rot90(mask, turns)).getbbox()
            x, y, width, height = seen.frame.source_box(seen.view.face.box)
            assert (x, y, x + width, y + height) == pytest.approx(wanted, abs=2)
            shown = detect(seen.pictures.face)
            assert shown[0].confidence > 0.99  # the page shows it upright


def test_photos_on_their_side_enrol_and_are_named_in_a_folder(make_daemon, tmp_path):
    daemon = make_daemon().start()
    for n in range(1, 6):
        bystander = [(files.enlarged(40, 0.55), 500, 300)] * (n == 1)
        room = faces.scene([(faces.face(35, n), 120, 100), *bystander])
        (tmp_path / f"{n}.jpg").write_bytes(saved(np.rot90(room, 1 + n % 3), quality=95))
    daemon.cli("enroll", "Rob", *tmp_path.glob("*.jpg"))
    stored = [pictures.read(path).image for path in (daemon.people / "Rob").iterdir()]
    assert len(stored) == 5
    cut_from_the_group = min(stored, key=np.size)
    assert detect(cut_from_the_group)[0].confidence > 0.99
    (tmp_path / "probe.png").write_bytes(saved(np.rot90(faces.face(35, 7)), "PNG"))
    assert daemon.name_of(tmp_path / "probe.png") == daemon.name_of(faces.photo(35, 7)) == "Rob"


def test_an_older_cache_does_not_hide_a_photo_on_its_side(tmp_path, monkeypatch):
    (people := tmp_path / "people").mkdir()
    (people / "Ann.jpg").write_bytes(saved(np.rot90(ROOM)))

    def faces_found():
        network.build_id.cache_clear()
        observer = Observer(ModelOptions("builtin"), ())
        return len(examine_all(people, scan_people(people), observer, tmp_path / "cache")[0].faces)

    with monkeypatch.context() as before:
        before.setattr(network, "CHAIN_REVISION", network.CHAIN_REVISION - 1)
        before.setattr(Detector, "detect_any_way_up", Detector.detect)
        assert faces_found() == 0
    assert faces_found() == 1


def test_sound_that_outlasts_the_picture(tmp_path, identify):
    plain = faces.write_video(tmp_path / "plain.mp4", faces.visit("Ann", 1, size=(320, 240)))
    for suffix in ("mp4", "mkv", "flv", "avi", "ts", "wmv", "mpg"):
        sound = ("-f", "lavfi", "-i", "sine=d=9", "-q:v", 2, "-r", 25)
        ffmpeg("-i", plain, *sound, tmp_path / f"sound.{suffix}")
    found = identify(tmp_path)
    names = {file: [event["name"] for event in events] for file, events in found.items()}
    assert names == {path.name: ["Ann"] for path in tmp_path.iterdir()}


def test_a_gap_in_the_timestamps_keeps_the_names_and_the_times(tmp_path, identify, make_daemon):
    gaps = {"mp4": 45, "mkv": 3600, "ts": 700, "flv": 200}
    (clips := tmp_path / "clips").mkdir()
    for suffix, gap in gaps.items():
        parts = [
            (start + n / 10, picture)
            for start, who in ((0, "Ann"), (gap, "Bea"))
            for n, picture in enumerate(faces.visit(who, 1.5, 10, before=0, size=(320, 240)))
        ]
        files.timed_video(clips / f"gap.{suffix}", parts)
    found = identify(clips)
    for suffix, gap in gaps.items():
        assert [event["name"] for event in found[f"gap.{suffix}"]] == ["Ann", "Bea"]
        first, second = (seconds_of(event["captured_at"]) for event in found[f"gap.{suffix}"])
        assert second - first == pytest.approx(gap, abs=1)
    daemon = make_daemon().start()
    assert [event["name"] for event in daemon.show(clips / "gap.mkv")] == ["Ann", "Bea"]
    for left in daemon.of("left"):
        assert seconds_of(left["last_seen"]) - seconds_of(left["first_seen"]) < 2


def test_pixels_that_are_not_square(tmp_path, identify):
    plain = faces.write_video(tmp_path / "plain.mp4", faces.visit("Ann", 1))
    sizes = {"tall.mp4": (352, 480), "flat.ts": (704, 240), "raw.h264": (320, 480)}
    for name, (width, height) in sizes.items():
        ffmpeg(
            "-i", plain, "-vf", f"scale={width}:{height},setdar=4/3", "-crf", 16, tmp_path / name
        )
    unmarked = ffmpeg("-i", plain, "-vf", "scale=320:480,setsar=1", tmp_path / "unmarked.mp4")
    ffmpeg("-i", unmarked, "-c", "copy", "-aspect", "4:3", tmp_path / "container.mkv")
    unmarked.unlink()
    found = identify(*tmp_path.iterdir(), "--draw", (tmp_path / "drawn"))
    for name, (width, height) in {**sizes, "container.mkv": (320, 480)}.items():
        (event,) = found[name]
        assert event["name"] == "Ann"
        stored = np.multiply(found["plain.mp4"][0]["box"], [width / 640, height / 480] * 2)
        assert event["box"] == pytest.approx(stored.tolist(), abs=7), name
    assert len(list((tmp_path / "drawn").iterdir())) == 5

"""`fisherd search` answers from the folder of `identify --output`."""

import shutil

import pytest

from fisherd import protocol
from fisherd.protocol import File
from tests.harness import faces
from tests.harness.daemon import fisherd, json_lines
from tests.harness.events import seen


@pytest.fixture(scope="module")
def home(tmp_path_factory, model_path):
    """A folder with `archive`, and its results in `found`."""
    home = tmp_path_factory.mktemp("search")
    (archive := home / "archive").mkdir()
    for name, who in (("a", "Ann"), ("b", "Bea"), ("c", 35)):
        shutil.copyfile(faces.photo(who, 7), archive / f"{name}.pgm")
    faces.write_video(archive / "door.mp4", faces.visit("Ann", seconds=2, before=3.2, after=1))
    (archive / "notes.txt").write_text("no picture")
    fisherd("identify", "--model", model_path, "archive", "--output", "found", cwd=home)
    return home


def test_it_says_in_which_files_someone_is_and_where_to_seek(home):
    done = fisherd("search", "found", "--name", "ann", cwd=home)
    assert [line.split()[:4] for line in done.stdout.splitlines()] == [
        ["file", "from", "to", "name"],
        ["archive/a.pgm", "-", "-", "Ann"],
        ["archive/door.mp4", "0:00:03", "0:00:05", "Ann"],
    ]
    assert "2 of 5 files" in done.stderr
    assert "1 file could not be read" in done.stderr
    assert fisherd("search", "found", "--errors", cwd=home).stdout.startswith("archive/notes.txt: ")


def test_paths_open_from_another_folder(home):
    done = fisherd("search", home / "found", "--verdict", "stranger", "--files")
    assert done.stdout == f"{home}/archive/c.pgm\n"


def test_a_name_that_is_not_there_gets_those_that_are(home):
    done = fisherd("search", home / "found", "--name", "Anne")
    assert done.stdout == ""
    assert "results: Ann, Bea" in done.stderr


def test_an_overturned_name_is_not_given_and_faces_in_a_photo_stay_apart(home, tmp_path):
    events = [
        *(seen("Ann", track=1), seen("Cy", track=2), seen("Bea", track=1)),
        File(source="door", file="/clip", faces=3, error=None),
        *(seen("Ann"), seen(None)),
        File(source="door", file="/photo", faces=2, error=None),
    ]
    for seq, event in enumerate(events, 1):
        event.seq = seq
    shutil.copy(home / "found/fisherd.json", tmp_path)
    (tmp_path / "events-000001.jsonl").write_bytes(b"\n".join(map(protocol.encode, events)))
    found = [(each["file"], each["name"]) for each in json_lines("search", tmp_path)]
    assert found == [("/clip", "Bea"), ("/clip", "Cy"), ("/photo", "Ann"), ("/photo", None)]


def test_damage_and_a_wrong_folder_do_not_pass_for_no_match(home, tmp_path):
    assert "holds no results" in fisherd("search", home / "archive", status=2).stderr
    part = shutil.copytree(home / "found", tmp_path / "found") / "events-000001.jsonl"
    first = part.read_bytes().splitlines(keepends=True)[0]
    for damaged in (first[:40], first):
        part.write_bytes(damaged)
        assert "000001.jsonl is damaged" in fisherd("search", part.parent, status=1).stderr

import shutil

import pytest

from fisherd.errors import NotFoundError, UnfinishedError
from fisherd.household import requests
from fisherd.household.photo_undoing import PhotoUndoing
from fisherd.models import model_file, reloader
from tests.harness.household import Killed, traces_of


def fail_with(error):
    def fail(*_):
        raise error

    return fail


@pytest.mark.parametrize("misfiled", [1, 2, 4])
def test_their_photos_in_another_folder_go_with_them(site, gt, put, misfiled):
    put("Ann Lee", gt(1, *range(1, 6)))
    put("Bob", gt(2, 1, 2) + gt(1, *range(6, 6 + misfiled)))
    forgotten = site.start().do(requests.Forget("Ann Lee"))
    assert (len(forgotten.misfiled), forgotten.lookalikes) == (misfiled, [])
    assert site.files() == ["Bob/s02-01.jpg", "Bob/s02-02.jpg"]
    assert {site.name_of(photo) for photo in gt(1, *range(10, 16))} == {None}


def test_their_photos_go_from_what_another_product_left(home, gt, put):
    put("train/Ann Lee", gt(1, 6, 7))
    put("unknown", gt(1, 8) + gt(5, 1))
    assert len(home.do(requests.Forget("Ann Lee")).misfiled) == 3
    assert traces_of("Ann Lee", home.people) == []
    assert (home.people / "unknown/s05-01.jpg").exists()


def test_a_twin_keeps_their_photos_and_is_pointed_out(home, gt, put):
    put("Twin", gt(1, 6, 7, 8))
    forgotten = home.do(requests.Forget("Ann Lee"))
    assert (forgotten.misfiled, len(forgotten.lookalikes)) == ([], 3)
    assert len(home.roster()["Twin"].photos) == 3


def test_counter_examples_about_them_or_of_them_go_even_with_no_model_file(home, gt, put):
    put(".nobody", gt(2, 8) + gt(1, 8))
    put(".nobody/bob", gt(5, 1))
    put(".nobody/Ann Lee", gt(2, 9) + gt(7, 1))
    home.settings.model_path.unlink()
    home.reloader.stored = None
    home.do(requests.Forget("Bob"))
    left = [path for path in home.files() if path.startswith(".nobody")]
    assert left == [".nobody/Ann Lee/s07-01.jpg", ".nobody/s01-08.jpg"]


def test_no_part_of_their_chips_stays_in_the_state(home, gt):
    for person in range(3, 12):
        home.enrol(f"s{person}", gt(person, *range(1, 6)))
    stored = model_file.load(home.settings.model_path, with_chips=True)
    paths, chips = stored.origin.photos, stored.chips
    rows = [
        c[r].tobytes() for p, c in zip(paths, chips, strict=True) if "Bob" in p for r in (2, 50)
    ]

    def found():
        files = [path.read_bytes() for path in home.state.rglob("*") if path.is_file()]
        return sum(row in data for row in rows for data in files)

    assert found() >= len(rows)
    home.do(requests.Forget("Bob"))
    assert found() == 0


@pytest.mark.parametrize("photo", ["Solo/1.jpg", "Solo.jpg"])
def test_someone_with_no_photo_left_is_listed_and_blocks_no_name(home, gt, photo):
    (home.people / photo).parent.mkdir(exist_ok=True)
    shutil.copy(*gt(4, 1), home.people / photo)
    assert home.start().show(*gt(4, 1)).name == "Solo"
    home.do(requests.RemovePhoto(photo))
    assert "forget" in home.roster()["Solo"].advice[0]
    assert home.do(requests.Forget("Solo")).events == 1
    (home.people / "Solo").mkdir()
    assert home.do(requests.Rename("Bob", "Solo")).outcome == "renamed"


def test_while_no_model_can_be_trained_they_are_not_named(home, gt, monkeypatch):
    home.show(*gt(2, 1))
    with monkeypatch.context() as patch:
        patch.setattr(reloader, "train_in_child", fail_with(OSError(12, "No memory")))
        with pytest.raises(UnfinishedError, match=r"Left to do: the model.*No memory"):
            home.do(requests.Forget("Bob"))
        assert "Bob" not in home.household.changes.fault
        assert (home.show(*gt(2, 1)).verdict, home.show(*gt(1, 1)).name) == ("uncertain", "Ann Lee")
        with pytest.raises(UnfinishedError, match="an earlier change"):
            home.enrol("bob", gt(5, 1))
    home.do(requests.Forget("Bob"))
    assert (traces_of('Bob"', home.state), home.household.changes.fault) == ([], None)
    with pytest.raises(NotFoundError, match="nobody called Bob"):
        home.do(requests.Forget("Bob"))


def test_a_change_is_not_finished_in_an_empty_mount_point(home, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "rmtree", fail_with(Killed))
        with pytest.raises(Killed):
            home.do(requests.Forget("Bob"))
    away = home.people.rename(home.people.with_name("away"))
    home.people.mkdir()
    with pytest.raises(UnfinishedError, match="is it mounted"):
        home.do(requests.FinishChanges())
    away.replace(home.people)
    assert list(home.start().roster()) == ["Ann Lee"]


def test_a_photo_that_was_just_deleted_leaves_the_memory_too(home):
    undoing = PhotoUndoing(home.household, home.people, home.gate)
    undoing.remove("Bob/s02-01.jpg")
    assert undoing._removed.content
    home.do(requests.Forget("Bob"))
    assert undoing._removed is None

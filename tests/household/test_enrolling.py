import shutil

import cv2
import pytest
from PIL import Image

from fisherd.errors import PeopleError
from fisherd.household import requests, steps
from fisherd.household.edits import FolderEdit
from tests.harness import faces


def problems(reports):
    return {report.problem for report in reports} - {"unusable"}


def names_of(site, photos):
    return {site.name_of(photo) for photo in photos} - {None}


def test_another_face_cannot_take_a_name_unless_the_user_insists(home, gt):
    before, eight = home.files(), gt(5, *range(1, 9))
    assert problems(home.enrol("Bob", eight)) == {"unlike"}
    assert (home.files(), names_of(home, gt(5, 9, 10, 11))) == (before, set())
    assert problems(home.enrol("Bob", eight, force=True)) == {None}
    assert home.roster()["Bob"].skipped == {}
    assert names_of(home, gt(5, 9, 10, 11)) == names_of(home, gt(2, 8, 9, 10)) == {"Bob"}


def test_only_the_person_is_taken_from_a_mixed_batch(home, gt):
    reports = home.enrol("Bob", gt(2, 6, 7) + gt(5, *range(1, 9)) + gt(1, 6, 7))
    assert [problems(part) for part in (reports[:2], reports[2:10], reports[10:])] == [
        {None},
        {"unlike"},
        {"someone_else"},
    ]


def test_a_second_name_for_one_face_is_refused_unless_the_user_insists(home, gt):
    more = gt(2, *range(6, 11))
    assert {report.resembles for report in home.enrol("Robert", more)} - {None} == {"Bob"}
    assert list(home.roster()) == ["Ann Lee", "Bob"]
    home.enrol("Robert", more, force=True)
    assert len(home.roster()["Robert"].photos) >= 3


def test_two_people_do_not_become_one_new_person(home, gt):
    assert problems(home.enrol("Pat", gt(5, 1, 2) + gt(7, 1, 2))) == {"mixed"}
    assert "Pat" not in home.roster()


def test_a_name_in_another_case_is_the_same_person(home, gt):
    assert home.do(requests.Enrol("BOB", [])).name == "Bob"
    assert all(report.stored_as.startswith("Bob/") for report in home.enrol("bob", gt(2, 6, 7)))
    home.do(requests.Forget("bOb"))
    assert (list(home.roster()), names_of(home, gt(2, 8, 9))) == (["Ann Lee"], set())


def test_folders_in_two_cases_are_one_person_if_they_show_one(site, gt, put):
    put("Dan", gt(4, 1, 2, 3))
    put("dan", gt(4, 4, 5))
    assert {name: len(p.photos) for name, p in site.start().roster().items()} == {"Dan": 5}
    site.do(requests.Forget("dan"))
    assert site.files() == []


def test_folders_in_two_cases_stay_apart_if_they_show_two(site, gt, put):
    put("Dan", gt(4, 1, 2, 3))
    put("dan", gt(7, 1, 2, 3))
    site.start()
    assert [site.show(photo).name for photo in gt(4, 1) + gt(7, 1)] == ["Dan", "dan"]
    site.do(requests.Rename("dan", "Daniel"))
    assert list(site.history().values()) == list(site.roster()) == ["Dan", "Daniel"]


@pytest.mark.parametrize(("scale", "is_taken"), [(0.55, True), (0.95, False)])
def test_the_face_that_dominates_a_selfie_is_taken(site, tmp_path, scale, is_taken):
    near = cv2.resize(faces.face(35, 1), None, fx=2.5, fy=2.5)
    far = cv2.resize(faces.face(40, 1), None, fx=2.5 * scale, fy=2.5 * scale)
    cv2.imwrite(str(selfie := tmp_path / "s.png"), faces.scene([(far, 10, 50), (near, 380, 50)]))
    (report,) = site.start().enrol("Me", [selfie])
    if is_taken:
        assert report.notes == ["of several faces, the largest was taken"]
        assert Image.open(site.people / report.stored_as).width < 400
        assert [site.name_of(faces.photo(who, 1)) for who in (35, 40)] == ["Me", None]
    else:
        assert "none is clearly this person" in report.skipped


def test_what_other_products_leave_does_not_become_people(site, gt, put):
    put("unknown", gt(3, 1))
    put("train/Ann", gt(1, 1, 2, 3))
    put("visitors", [photo for person in range(8, 14) for photo in gt(person, 1)])
    loose = {"staff_001": gt(5, 1), "staff_002": gt(7, 1), "Cy_1": gt(4, 1), "Cy_2": gt(4, 2)}
    for stem, (photo,) in loose.items():
        shutil.copy(photo, site.people / f"{stem}.jpg")
    everyone = site.start().roster()
    assert site.reloader.stored.model.names == ("Cy",)
    assert "name each file after its person" in everyone["staff"].skipped["staff_002.jpg"]
    assert "to their own folder" in everyone["train"].skipped["train/Ann/s01-01.jpg"]
    assert "not a person" in everyone["unknown"].advice[0]
    site.do(requests.Rename("unknown", "Eve"))
    assert site.name_of(*gt(3, 1)) == "Eve"


def test_photos_that_cannot_all_be_stored_are_all_taken_back(home, gt, monkeypatch):
    def fill_the_disk(edit, root, staged, real=FolderEdit.apply):
        real(
            FolderEdit(edit.add[:2], remove=edit.remove, remove_if_empty=edit.remove_if_empty),
            root,
            staged,
        )
        if edit.add:
            raise OSError(28, "No space left on device")

    monkeypatch.setattr(steps.FolderEdit, "apply", fill_the_disk)
    with pytest.raises(PeopleError, match=r"nothing was changed.*No space left"):
        home.enrol("Cy", gt(4, *range(1, 6)))
    assert (list(home.roster()), home.household.changes.fault) == (["Ann Lee", "Bob"], None)

import json
import shutil
import subprocess

import cv2
import numpy as np
import pytest
from PIL import Image
from scipy.stats import binomtest

from fisherd.people.examine import examine_all
from fisherd.people.folder import scan_people
from fisherd.study.folds import near_duplicate_groups, photo_folds
from fisherd.study.summary import Share
from tests.harness import faces, need, program, shared
from tests.harness.daemon import fisherd, json_lines


def test_the_study_on_orl(tmp_path):
    fisherd("study", shared("people/orl"), "--train", 6, "-o", tmp_path)
    results = json.loads((tmp_path / "results.json").read_text())
    for method, least in {"pca": 148, "pca_lda": 154, "tutorial": 143, "default": 159}.items():
        assert (results[method]["correct"] >= least, results[method]["total"]) == (True, 160), (
            method
        )
    page = (tmp_path / "report.html").read_text()
    assert page.count("<td>yes</td>") == 3
    assert page.count('src="') == page.count('src="data:')


def test_the_test_photos_choose_no_setting_and_names_stay_text(tmp_path):
    household = {"<script>x": 5, "Bea": 6, "Cy": 10}
    train = faces.enrol(tmp_path / "train", household, range(1, 5))
    outcomes = []
    for name, labels in (
        ("true", household),
        ("swapped", dict(zip(household, (6, 10, 5), strict=True))),
    ):
        test = faces.enrol(tmp_path / name, labels, (8, 9))
        fisherd("study", train, "--test", test, "-o", tmp_path / "out")
        outcomes.append(json.loads((tmp_path / "out/results.json").read_text())["pca_lda"])
    assert outcomes[0]["settings"] == outcomes[1]["settings"]
    assert [outcome["correct"] for outcome in outcomes] == [6, 0]
    assert "<script>" not in (tmp_path / "out/report.html").read_text()


@pytest.mark.parametrize(("count", "total"), [(0, 10), (3, 40), (40, 40)])
def test_intervals_are_exact(count, total):
    share = Share(count, total)
    assert (share.low, share.high) == pytest.approx(tuple(binomtest(count, total).proportion_ci()))


def test_near_duplicates_share_a_fold(tmp_path, recogniser):
    folder = faces.enrol(tmp_path, {"Ann": 5, "Bea": 6})
    larger = cv2.resize(faces.face("Ann", 1), None, fx=1.5, fy=1.5)
    cv2.imwrite(str(folder / "Ann/zz.jpg"), cv2.multiply(larger, 0.9))
    photos = scan_people(folder)
    groups = near_duplicate_groups(examine_all(folder, photos, recogniser.observer))
    folds = photo_folds(photos, groups)
    assert (groups[0], folds[0]) == (groups[6], folds[6])
    assert len(set(groups)) >= 8


def test_evaluate_finds_a_mislabelled_photo_and_counts_strangers(tmp_path):
    folder = faces.enrol(tmp_path / "people")
    shutil.copy(faces.photo("Bea", 9), folder / "Ann/wrong.pgm")
    strangers = faces.enrol(tmp_path / "strangers", {"x": 35, "y": 40})
    (summary,) = json_lines(
        "evaluate", folder, "--strangers", strangers, "-o", tmp_path / "page.html"
    )
    assert (summary["named"]["total"], summary["misnamed"]["count"]) == (31, 1)
    assert summary["named"]["count"] >= 28
    assert summary["strangers_named"]["total"] == 43
    assert summary["false_alarms"]["total"] == 31
    assert summary["false_alarms"]["count"] <= 1
    assert summary["strangers_flagged"]["total"] == 43
    assert summary["strangers_flagged"]["count"] >= 25
    assert summary["confusions"][0] == {
        "person": "Ann",
        "named_as": "Bea",
        "photos": ["Ann/wrong.pgm"],
    }
    assert "Ann was taken for Bea" in (tmp_path / "page.html").read_text()


def test_draw_saves_each_picture_with_its_name_in_any_script(tmp_path):
    drawn = []
    for name in ("山田", "李四"):
        folder = faces.enrol(tmp_path / name, {name: 5, "Bea": 6})
        fisherd("train", folder, "-o", tmp_path / "m.npz")
        pictures = [faces.photo("Ann", 7), faces.photo(35, 7)]
        fisherd("identify", "--model", tmp_path / "m.npz", "--draw", folder / "out", *pictures)
        assert sorted(path.name for path in (folder / "out").iterdir()) == [
            "s35-7.pgm.jpg",
            "s5-7.pgm.jpg",
        ]
        drawn.append(
            sorted(np.asarray(Image.open(p)).tobytes() for p in (folder / "out").iterdir())
        )
    # With a font that lacked them, both names would be the same two empty boxes.
    need(subprocess.run([program("fc-list"), ":lang=zh"], capture_output=True).stdout, "a CJK font")
    assert drawn[0] != drawn[1]

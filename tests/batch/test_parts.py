"""The listing, the window of work, the saving of results and the time left, each by itself."""

import os
import tempfile
import tracemalloc
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fisherd.batch import pools, results
from fisherd.batch.identifier import failure
from fisherd.batch.listing import Entry, temporary_listing, walk_order
from fisherd.cli.output import TimeLeft
from fisherd.system.file_names import natural_order
from tests.harness.archive import saved_events

names = st.text("01 9a.Zé-", min_size=1, max_size=5)


@given(st.lists(st.lists(names, min_size=2, max_size=2)))
def test_the_listing_sorts_as_the_walk_does(paths):
    walked = sorted(paths, key=lambda path: [(natural_order(name), name) for name in path])
    assert sorted(map("/".join, paths), key=walk_order) == list(map("/".join, walked))


class CountingPool:
    submitted = 0

    def cores(self):
        return 2

    def submit(self, chunk):
        self.submitted += 1

    def events_of(self, chunk, task):
        return []


def test_memory_grows_neither_with_a_flat_folder_nor_with_a_slow_reader(tmp_path):
    for number in range(20_000):
        (tmp_path / f"{number}.jpg").touch()
    pool, seen = CountingPool(), 0
    tracemalloc.start()
    try:
        with temporary_listing() as listing:
            listing.add(str(tmp_path), lambda path: path, lambda entry: True)
            assert tracemalloc.get_traced_memory()[1] < 300_000  # the names alone take 1.3 MB
            for taken, done in enumerate(pools.results_of(pool, listing)):
                assert pool.submitted <= taken + 2 * pools.CHUNKS_AHEAD_FOR_A_CORE
                for entry in done.chunk:
                    assert entry.path == f"{tmp_path}/{seen}.jpg"
                    seen += 1
    finally:
        tracemalloc.stop()
    assert seen == 20_000


@pytest.mark.parametrize("most_files", [10_000, 100])
def test_the_other_cores_get_work_for_as_long_as_a_long_video_takes(
    tmp_path, monkeypatch, most_files
):
    monkeypatch.setattr(pools, "MOST_FILES_AHEAD_FOR_A_CORE", most_files)
    for number in range(300):  # sparse files: an hour of video, and then clips of a minute
        with (tmp_path / f"{number}.mp4").open("wb") as file:
            file.truncate(20_000_000 * (1 if number else 60))
    pool = CountingPool()
    with temporary_listing() as listing:
        listing.add(str(tmp_path), lambda path: path, lambda entry: True)
        next(pools.results_of(pool, listing))
    assert 60 < pool.submitted <= min(2 * most_files, 240)


@given(st.lists(st.sampled_from(["a", "b", "link", "top", "absent", ".", "..", ""]), max_size=6))
def test_a_file_is_known_by_its_real_folder_however_that_is_spelled(steps):
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "a/b").mkdir(parents=True)
        Path(scratch, "link").symlink_to("a/b")
        Path(scratch, "a/top").symlink_to(scratch)
        folder = "/".join([scratch, *steps])
        key = results.Results(Path(scratch), {}).key_of(f"{folder}/1.jpg")
        assert key == os.path.join(os.path.realpath(folder), "1.jpg")


@given(st.lists(st.lists(st.integers(0, 4), max_size=6), max_size=5))
def test_any_series_of_runs_that_are_cut_short_saves_each_file_once(runs):
    """Each run adds batches of these sizes, and is then dropped without its last save."""
    with tempfile.TemporaryDirectory() as scratch, pytest.MonkeyPatch.context() as patch:
        patch.setattr(results, "PART_BYTES", 600)
        archive, out = Path(scratch, "archive"), Path(scratch, "out")
        archive.mkdir(), out.mkdir()
        files = [str(archive / str(number)) for number in range(20)]
        for file in files:
            Path(file).touch()
        for sizes in [*runs, [20]]:
            saved = results.Results(out, {})
            with temporary_listing() as listing:
                listing.add(str(archive), saved.key_of, lambda entry: True)
                saved.take_done_from(listing, [str(archive)])
                left = [entry for chunk in listing.chunks(lambda: 1) for entry in chunk]
            for size in sizes:
                saved.add([stamped(entry) for entry in left[:size]])
                del left[:size]
                if size == 1:
                    saved.save()
        saved.save()
        assert [event["file"] for event in saved_events(out)] == files


def stamped(entry: Entry):
    event = failure(entry, "the file is empty")
    event.time = "2999-01-01T00:00:00.000Z"
    return event


def test_the_time_left_follows_the_pace_and_counts_down_between_results():
    left = TimeLeft(0, 100)
    assert left.words(0, 150) == "-:--:-- left"
    assert left.words(0.01, 200) == "2:45:00 left"
    assert left.words(0.01, 260) == "2:44:00 left"
    assert left.words(0.5, 300) == "0:03:20 left"
    assert left.words(0.5, 900) == "0:00:00 left"
    assert TimeLeft(0.8, 100).words(0.9, 160) == "0:01:00 left"  # what was done before took no time

"""Keeping, improving, expiring and erasing pictures, with the daemon's parts in this process."""

import io
import os
import threading
import time
from contextlib import closing, suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

import cv2
import numpy as np
import pytest
from msgspec import structs
from PIL import Image

from fisherd import protocol
from fisherd.config.settings import EventSettings, ModelOptions, SourceSettings
from fisherd.domain import Frame
from fisherd.household import requests
from fisherd.media import pictures
from fisherd.pipeline.burst import Burst, Photo
from fisherd.pipeline.file import Report
from fisherd.pipeline.video import VideoPipeline
from fisherd.vision import features
from fisherd.visits import history
from fisherd.visits.picture_files import id_of
from tests.harness import eventually, faces
from tests.harness.household import Killed, Site, failing

STRANGER, OTHER = 35, 16
TWO = {"Ann": 5, "Bea": 6}


def tinted(grey):
    return Image.fromarray((grey[..., None] * [1, 0.8, 0.6]).astype(np.uint8))


def room(*people, number=7, times=1):
    shown = [cv2.resize(faces.face(p, number), None, fx=times, fy=times) for p in people]
    return faces.scene([(face, 60 + 260 * i, 100) for i, face in enumerate(shown)])


@pytest.fixture
def home(site):
    faces.enrol(site.people, TWO)
    return site.start()


@pytest.fixture
def show(tmp_path):
    def show(site, grey):
        tinted(grey).save(path := tmp_path / "shown.png")
        return site.show(path)

    return show


def kept(site):
    scenes = {str(path) for path in site.state.glob("snapshots/*")}
    assert {path.stem for path in site.state.glob("visits/*")} <= set(map(id_of, scenes))
    return scenes


def face_of(site, event):
    return Image.open(io.BytesIO(site.recent.snapshots.files.face(id_of(event.snapshot))))


def test_a_video_keeps_its_best_view_at_the_path_that_its_event_gave(home):
    pipeline, made, events = VideoPipeline(SourceSettings("0"), count(1)), [], []

    def take(happenings):
        reports = [
            Report(protocol.event_for(each, "door", time.time()), each) for each in happenings
        ]
        events.extend(home.recent.store(reports, 0))

    for n in range(60):  # she comes closer
        grey = room("Ann", times=0.7 + n / 60)
        frame = Frame(grey, 1, n / 10, in_colour=lambda grey=grey: made.append(1) or tinted(grey))
        take(pipeline.step(frame, home.reloader.recogniser))
    first = face_of(home, events[0]).width
    take(pipeline.finish())
    home.recent.snapshots.finisher.catch_up()
    assert ([event.name for event in events], kept(home)) == (["Ann"] * 2, {events[0].snapshot})
    assert face_of(home, events[0]).width > 1.4 * first
    assert len(made) < 10


def test_tracks_with_one_number_at_two_sources_are_two_visits(home):
    def store(source, who):
        (seen,) = home.reloader.recogniser.photo(Frame(room(who)))
        seen = replace(seen, track=1)
        return home.recent.store([Report(protocol.event_for(seen, source, 0), seen)], 0)[0]

    assert store("front", STRANGER).visitor != store("back", OTHER).visitor


def test_no_colour_is_made_while_no_pictures_are_kept(home):
    home.recent.keep_pictures_for(0)
    frame = Frame(room("Ann"), in_colour=lambda: pytest.fail("it was made"))
    pipeline = VideoPipeline(SourceSettings("0"), count(1))
    seen = [pipeline.step(replace(frame, seconds=n), home.reloader.recogniser) for n in range(3)]
    assert any(seen)
    assert home.reloader.recogniser.photo(frame)


def test_a_burst_announces_its_best_view_so_far_and_passes_on_a_better_one(home):
    recogniser, burst, said = home.reloader.recogniser, Burst(3, count(1)), []
    photos = [recogniser.photo(Frame(room("Ann", times=times))) for times in (1.2, 0.8, 0.9, 1.8)]
    for number, sightings in enumerate(photos):
        said += burst.add(Photo(number, sightings), recogniser)
    assert [each.sighting.pictures.best for each in said] == [photos[0][0].pictures.best]
    assert burst.take_better_views() == {1: photos[3][0].pictures.best}


@pytest.mark.parametrize("rotate", [0, 90])
def test_a_sideways_photo_gives_an_upright_face_in_colour(home, rotate):
    tinted(np.rot90(room("Ann"))).save(file := io.BytesIO(), "PNG")
    source = SourceSettings("in", rotate=rotate)
    (seen,) = home.reloader.recogniser.photo(pictures.Picture(file).grey(), source)
    face = Image.open(io.BytesIO(seen.pictures.best.face))
    (again,) = home.reloader.recogniser.photo(Frame(np.asarray(face.convert("L"))))
    assert (again.match.name, again.view.face.turns) == ("Ann", 0)
    red, _, blue = np.asarray(face).mean(axis=(0, 1))
    assert red > 1.4 * blue


def test_the_oldest_go_at_the_cap_and_take_their_features_along(tmp_path, show):
    limits = EventSettings(snapshot_hours=1, snapshot_megabytes=1)
    with closing(Site(tmp_path, events=limits)) as site:
        first = show(site.start(), room(STRANGER))
        noise = np.random.default_rng(0).integers(0, 255, (250, 640), np.uint8)
        later = [show(site, np.vstack([room(OTHER), noise])) for _ in range(14)]
        sizes = [path.stat().st_size for path in site.state.glob("[sv][ni][as]*/*")]
        assert 800_000 < sum(sizes) <= 10**6
        assert later[-1].snapshot in kept(site)
        assert first.snapshot not in kept(site)
        assert show(site, room(STRANGER)).visitor not in (None, first.visitor, later[0].visitor)


def test_pictures_expire_with_their_features_and_so_do_the_first_releases(home, show):
    old, new = show(home, room(STRANGER)), show(home, room(OTHER))
    for name in ("0" * 16, "1" * 16):
        Image.fromarray(room("Ann")).save(home.state / f"snapshots/{name}.jpg")
    for path in (old.snapshot, home.state / f"snapshots/{'0' * 16}.jpg"):
        os.utime(path, (time.time() - 3700,) * 2)
    home.start().recent.snapshots.expire()
    assert kept(home) == {new.snapshot, f"{home.state}/snapshots/{'1' * 16}.jpg"}
    assert show(home, room(STRANGER)).visitor != old.visitor
    assert show(home, room(OTHER, number=8)).visitor == new.visitor


def test_a_disk_that_hangs_holds_up_one_event_briefly_and_is_reported(home, show, monkeypatch):
    snapshots, disk, stop, writes = home.recent.snapshots, threading.Event(), threading.Event(), []
    write = snapshots.files.write_quickly

    def hanging(*arguments):
        writes.append(disk.wait(60))
        return write(*arguments)

    monkeypatch.setattr(snapshots.files, "write_quickly", hanging)
    snapshots.start(stop)
    try:
        events = [show(home, room("Ann")) for _ in range(3)]
        assert [(event.name, event.snapshot) for event in events] == [("Ann", None)] * 3
        assert "too slow" in snapshots.fault
        disk.set()
        saved = eventually(lambda: show(home, room("Ann")).snapshot)
        eventually(lambda: kept(home) == {saved})
        assert snapshots.fault is None
    finally:
        stop.set()


def test_a_folder_that_cannot_be_written_costs_only_the_picture(home, show):
    (home.state / "snapshots").write_text("in the way")
    event = show(home, room(STRANGER))
    assert (event.verdict, event.snapshot, event.visitor) == ("stranger", None, None)
    assert "cannot be" in home.recent.snapshots.fault


def test_what_a_power_cut_left_short_is_deleted(home, show):
    short, whole = show(home, room("Ann")), show(home, room("Bea"))
    os.truncate(short.snapshot, 100)
    os.truncate(home.state / f"visits/{id_of(short.snapshot)}.face", 0)
    snapshots = home.start().recent.snapshots
    snapshots.expire()
    snapshots.finisher.catch_up()
    assert kept(home) == {whole.snapshot}


def test_other_features_are_not_compared_until_the_pictures_are_described_again(
    home, show, monkeypatch
):
    first, (bea,) = show(home, room(STRANGER)), home.read(faces.photo("Bea", 7))[1][:1]
    home.recent.store([bea], 0)
    monkeypatch.setattr(features, "weights_id", lambda kind: "upgraded")
    snapshots = home.start().recent.snapshots
    snapshots.expire()
    face = home.read(faces.photo(STRANGER, 8))[1][0].subject.faceprint
    assert snapshots.shelf.find_visitor(face) is None
    snapshots.finisher.catch_up()
    assert snapshots.shelf.find_visitor(face) == first.visitor
    home.do(requests.Forget("Ann"))
    assert kept(home) == {first.snapshot, bea.event.snapshot}


def test_with_pixels_there_are_no_visitors_and_forget_erases_all(tmp_path, show):
    with closing(Site(tmp_path, recognition=ModelOptions("pixels"))) as site:
        faces.enrol(site.people, TWO)
        assert show(site.start(), room(STRANGER)).visitor is None
        assert (site.do(requests.Forget("Ann")).unknown_pictures, kept(site)) == (1, set())


def test_forget_erases_her_wherever_she_stands_and_nobody_else(site, show, tmp_path):
    faces.enrol(site.people, {"Bea": 6})
    unnamed = show(site.start(), room("Ann"))
    site.enrol("Ann", [faces.photo("Ann", number) for number in range(1, 6)])
    named, bea, stranger = (show(site, room(who, number=8)) for who in ("Ann", "Bea", STRANGER))
    ignoring = SourceSettings("in", ignore=((0.4, 0, 0.6, 1),))
    (beside,) = site.reloader.recogniser.photo(Frame(room("Bea", "Ann")), ignoring)
    (event,) = site.recent.store([Report(protocol.event_for(beside, "in", 0), beside)], 0)
    assert (unnamed.name, named.name, event.name, len(kept(site))) == (None, "Ann", "Bea", 5)
    held = site.read(faces.photo("Ann", 9))[1]

    forgotten = site.do(requests.Forget("Ann"))
    assert (forgotten.pictures, forgotten.unknown_pictures) == (3, 0)
    assert {face.event.seq for face in site.recent.newest_first()} == {bea.seq, stranger.seq}
    site.commit((site.gate.generation, held))  # a view from before, as a long track holds one
    assert kept(site) == {bea.snapshot, stranger.snapshot}
    assert show(site, room("Ann")).visitor not in (None, unnamed.visitor)


@pytest.mark.parametrize("at", [1, 9, 12])
def test_a_forget_that_is_killed_still_erases_just_her_pictures(home, show, at):
    *_, bea = (show(home, room(who)) for who in ("Ann", "Ann", "Bea"))
    with suppress(Killed), failing(at, "kill") as met:
        home.do(requests.Forget("Ann"))
    assert met
    assert "Ann" not in home.start().roster()
    assert kept(home) == {bea.snapshot}
    assert '"faces"' not in (home.state / "changes.json").read_text()


def test_an_old_file_gets_no_picture_but_one_from_this_morning_does(home):
    def snapshot_after(seconds):
        (seen,) = home.reloader.recogniser.photo(Frame(room("Ann")))
        event = protocol.event_for(seen, "in", time.time() - seconds, "a.jpg", stale=True)
        return home.recent.store([Report(event, seen)], 0)[0].snapshot

    assert (snapshot_after(4000), Path(snapshot_after(3000)).exists()) == (None, True)


def test_one_answer_for_all_spares_a_visit_with_its_own_and_is_undone_whole(home, show):
    seqs = [show(home, room(STRANGER, number=number)).seq for number in range(1, 9)]
    (visitor,) = {visit.visitor for visit in history.visits(home.settings.journal_path)}
    home.do(requests.Correct(seqs[7], "Bea"))
    before = home.files()
    done = home.start().do(requests.Correct(seqs[1], "Pat", all_visits=True))
    assert (bool(visitor), done.visits, len(home.roster()["Pat"].photos)) == (True, 7, 5)
    assert list(home.history().values()) == ["Pat"] * 7 + ["Bea"]
    home.do(requests.Correct(seqs[1], "Pam", all_visits=True))
    assert list(home.history().values()) == ["Pam"] * 7 + ["Bea"]
    assert "Pat" not in home.roster()
    assert home.start().do(requests.UndoCorrection(seqs[1])).visits == 7
    assert (list(home.history().values()), home.files()) == ([None] * 7 + ["Bea"], before)
    assert home.do(requests.UndoCorrection(seqs[0], all_visits=True)).visits == 1


def test_a_later_releases_setting_says_to_upgrade(site):
    (site.state / "pictures.json").write_text('{"format": 2}')
    assert "reads up to 1. Upgrade fisherd" in site.start().recent.snapshots.fault


def test_a_later_releases_note_is_reported_and_counts_as_unknown(home, show, caplog):
    picture, files = id_of(show(home, room("Bea")).snapshot), home.recent.snapshots.files
    later = structs.replace(files.note(picture), format=2)
    files.write_safely(picture, later, files.face(picture), None)
    assert (home.start().do(requests.Forget("Ann")).unknown_pictures, kept(home)) == (1, set())
    assert "has format 2" in caplog.text


def test_the_note_of_a_crowd_is_read_whole(home, show):
    picture, files = id_of(show(home, room("Bea")).snapshot), home.recent.snapshots.files
    crowd = structs.replace(note := files.note(picture), others=note.features * 11)
    size = files.write_safely(picture, crowd, files.face(picture), None)
    stored = files.stored(picture)
    assert (stored.current_note, stored.scene_bytes + stored.note_bytes) == (crowd, size)

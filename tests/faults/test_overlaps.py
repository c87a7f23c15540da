"""Folders that lie in one another: the harmful ways are refused, and the others go on working."""

import shutil

import pytest

from fisherd.config.loading import load
from fisherd.config.overlaps import overlaps
from tests.harness import eventually, faces, free_port
from tests.harness.daemon import fisherd
from tests.harness.faces import photo
from tests.harness.mounts import mounted

A, B, MOVE = "sources.a.input", "sources.b.input", "sources.a.move_to"
DELETE = 'finished = "delete"\n'


def source(name, folder, more=""):
    return f'[sources.{name}]\ninput = "{folder}"\n{more}'


def move(folder):
    return f'finished = "move"\nmove_to = "{folder}"\n'


def configure(root, toml, links=()):
    for folder in ("people/Ann", "people/.nobody", "in/sub", "in2", "state"):
        (root / folder).mkdir(parents=True, exist_ok=True)
    for file in ("in/a.jpg", "in/clip.mp4"):
        (root / file).touch()
    for link, target in dict(links).items():
        (root / link).symlink_to(root / target)
    head = "".join(f'{key} = "{key}"\n' for key in ("people", "state") if f"{key} =" not in toml)
    ports = f'http = "127.0.0.1:{free_port()}"\npublish = "tcp://127.0.0.1:{free_port()}"\n'
    (root / "f.toml").write_text(ports + head + toml)
    return root / "f.toml"


@pytest.mark.parametrize(
    ("toml", "links", "keys"),
    [
        (source("a", "people", DELETE), {}, (A, "people")),
        (source("a", "people"), {}, (A, "people")),
        (source("a", "people/Ann", move("done")), {}, (A, "people")),
        (source("a", "people/New", DELETE), {}, (A, "people")),
        (source("a", "people/.nobody", DELETE), {}, (A, "people")),
        (source("a", "in/../people", DELETE), {}, (A, "people")),
        (source("a", "link", DELETE), {"link": "people/Ann"}, (A, "people")),
        (source("a", "in", DELETE), {"people/Bea": "in/sub"}, (A, "people")),
        (source("a", "in/sub"), {"people/Bea": "in"}, (A, "people")),
        (source("a", "in", DELETE), {"people/Ann/1.jpg": "in/a.jpg"}, (A, "people")),
        ('model = "m.npz"\n' + source("a", "people", DELETE), {}, (A, "people")),
        (source("a", "state"), {}, (A, "state")),
        (source("a", "state/snapshots"), {}, (A, "state")),
        (source("a", "in"), {"state/snapshots": "in/sub"}, (A, "state")),
        (source("a", "in", move("in")), {}, (A, MOVE)),
        (source("a", "in", move("link")), {"link": "in"}, (A, MOVE)),
        (source("a", "in/sub", move("in")), {}, (A, MOVE)),
        (source("a", "in", move("people/Ann")), {}, (MOVE, "people")),
        (source("a", "in", move("in2")), {"people/Bea": "in2"}, (MOVE, "people")),
        (source("a", "in", move("state")), {}, (MOVE, "state")),
        (source("a", "in", move("state/snapshots")), {}, (MOVE, "state")),
        (source("a", "in", move("in2/done")) + source("b", "in2"), {}, (MOVE, B)),
        (source("a", "in", move("in/sub")) + source("b", "in/sub"), {}, (MOVE, B)),
        (source("a", "in") + source("b", "in"), {}, (A, B)),
        (source("a", "in/sub") + source("b", "in"), {}, (A, B)),
        (source("a", "in") + source("b", "link"), {"link": "in/later"}, (A, B)),
        (source("a", "in", DELETE) + source("b", "in/clip.mp4"), {}, (A, B)),
        ('state = "people"\n', {}, ("state", "people")),
        ('state = "people/state"\n', {}, ("state", "people")),
        ('people = "state/snapshots"\n', {}, ("state", "people")),
    ],
)
def test_a_harmful_overlap_names_its_two_settings(tmp_path, toml, links, keys):
    (problem,) = overlaps(load(configure(tmp_path, toml, links)))
    assert all(f"`{key}`" in problem for key in keys)


@pytest.mark.parametrize(
    ("toml", "links"),
    [
        (source("a", "in", DELETE) + source("b", "in2"), {}),
        (source("a", "in", move("in/done")) + source("b", "in2", move("in/done")), {}),
        (source("a", ".", DELETE), {}),
        ('state = "."\n' + source("a", "in", move("done")), {}),
        ('state = "people/.state"\n', {}),
        ('model = "m.npz"\n' + source("a", "people"), {}),
        (source("a", "in") + source("b", "in/.own"), {}),
        (source("a", "in"), {"people/Ann/1.jpg": "in/a.jpg", "people/Ann/loop": "people"}),
        (source("a", "in/clip.mp4") + source("b", "in/clip.mp4"), {}),
    ],
)
def test_a_harmless_overlap_is_allowed(tmp_path, toml, links):
    assert list(overlaps(load(configure(tmp_path, toml, links)))) == []


def test_a_bind_mount_is_seen_through(tmp_path):
    config = configure(tmp_path, source("a", "in2", DELETE))
    with mounted(tmp_path / "in2", "--bind", tmp_path / "people/Ann"):
        (problem,) = overlaps(load(config))
    assert "would be deleted" in problem


def test_run_and_doctor_refuse_and_no_photo_goes(tmp_path):
    config = configure(tmp_path, source("a", "link", DELETE), {"link": "people/Ann"})
    faces.enrol(tmp_path / "people", {"Ann": 5})
    refusal = fisherd("run", "-c", config, status=2, timeout=30).stderr
    (failure,) = (
        line
        for line in fisherd("doctor", "-c", config, status=1).stdout.splitlines()
        if line.startswith("FAIL")
    )
    for words in (f"`{A}`", "`people`", "would be deleted"):
        assert words in refusal
        assert words in failure
    assert len(list((tmp_path / "people/Ann").iterdir())) == 6


def test_the_default_inbox_is_checked_too(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    flags = ["--people", tmp_path / "fisherd", "--state", tmp_path / "state"]
    assert "`sources.inbox.input`" in fisherd("run", *flags, status=2, timeout=30).stderr


def test_a_link_made_while_it_runs_costs_no_photo(make_daemon):
    daemon = make_daemon(DELETE).start()
    (daemon.inbox / "gus").mkdir()
    (daemon.people / "Gus").symlink_to(daemon.inbox / "gus")
    shutil.copy(photo(16, 1), daemon.inbox / "gus")
    eventually(lambda: "enrolment photo" in daemon.log.read_text())
    assert (daemon.people / "Gus/1.pgm").exists()

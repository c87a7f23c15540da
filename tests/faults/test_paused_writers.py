"""Clips that arrive in two halves, of which the first already looks whole."""

import os
import sys
import time
from itertools import chain

import pytest

from tests.harness import FISHERD, eventually, faces, need, program

DELETE = 'finished = "delete"'
NOBODY = 65534


@pytest.fixture(scope="module")
def halves(tmp_path_factory):
    """Ann, then Bea, who is in view at the cut, then Cy."""
    visits = (faces.visit(who, 1.5, before=0.2, after=2.4) for who in ("Ann", "Bea", "Cy"))
    clip = faces.write_video(tmp_path_factory.mktemp("clip") / "a.ts", chain(*visits)).read_bytes()
    cut = len(clip) * 42 // 100 // 188 * 188
    return clip[:cut], clip[cut:]


@pytest.fixture
def make(make_daemon, model_path):
    return lambda toml, **options: make_daemon(toml, "--model", model_path, people={}, **options)


def without_leases():
    """The command, unable to ask the kernel about others' files, as the service is."""
    need(os.geteuid() == 0, "root")
    return program("setpriv"), "--bounding-set", "-lease"


def names(daemon):
    return [event["name"] for event in daemon.of("identity")]


@pytest.mark.parametrize("known_from", ["the kernel", "notifications"])
def test_a_clip_is_read_once_its_paused_writer_closes_it(make, halves, known_from):
    by_kernel = known_from == "the kernel"
    daemon = make(DELETE, command=(FISHERD,) if by_kernel else (*without_leases(), FISHERD))
    if not by_kernel:
        daemon.start().wait("heartbeat", where=lambda beat: beat["sources"]["inbox"] == "up")
    with (daemon.inbox / "a.ts").open("wb", buffering=0) as writer:
        if not by_kernel:
            os.fchown(writer.fileno(), NOBODY, NOBODY)
        writer.write(halves[0])
        if by_kernel:
            daemon.start()
        time.sleep(2 if by_kernel else 4.5)
        assert (daemon.of("file"), (daemon.inbox / "a.ts").exists()) == ([], True)
        writer.write(halves[1])
    assert daemon.wait("file")["faces"] == 3
    assert names(daemon) == ["Ann", "Bea", "Cy"]
    eventually(lambda: not (daemon.inbox / "a.ts").exists(), 5)


@pytest.mark.parametrize("writer_is", ["out of sight", "paused for very long"])
def test_a_clip_that_is_read_early_stays_and_repeats_nobody(make, halves, writer_is):
    hasty = "import fisherd.sources.folder.writers as w; w.OPEN_CLIP_SECONDS = 0.5"
    hidden = writer_is == "out of sight"
    command = [sys.executable, "-c", f"{hasty}; import fisherd.__main__"]
    daemon = make(DELETE, command=(*without_leases(), FISHERD) if hidden else command)
    with (daemon.inbox / "a.ts").open("wb", buffering=0) as writer:
        if hidden:
            os.fchown(writer.fileno(), NOBODY, NOBODY)
        writer.write(halves[0])
        daemon.start().wait("file", error=None)
        assert names(daemon) == ["Ann", "Bea"]
        time.sleep(0.7)
        assert (daemon.inbox / "a.ts").exists()
        writer.write(halves[1])
    assert daemon.wait("file")["faces"] == 1
    assert names(daemon) == [event["name"] for event in daemon.of("left")] == ["Ann", "Bea", "Cy"]
    eventually(lambda: not (daemon.inbox / "a.ts").exists(), 5)


def test_a_clip_that_grows_across_a_restart_repeats_nobody_but_a_new_one_does(make, halves):
    daemon = make("")
    (daemon.inbox / "a.ts").write_bytes(halves[0])
    daemon.start().wait("file")
    daemon.stop()
    (daemon.inbox / "a.ts").write_bytes(b"".join(halves))
    daemon.start().wait("file")
    assert names(daemon) == ["Ann", "Bea", "Cy"]
    (daemon.inbox / "a.ts").write_bytes(halves[0])
    assert daemon.wait("file")["faces"] == 2

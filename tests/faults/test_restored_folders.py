"""A watched folder goes, and comes back from a copy."""

import os
import shutil
import subprocess
import tarfile
import time

import pytest

from tests.harness import eventually, program
from tests.harness.faces import photo

FINISHED = ("a.pgm", "2027/01/b.pgm", "huge.pgm")


@pytest.fixture
def daemon(make_daemon, model_path):
    daemon = make_daemon("", "--model", model_path, people={})
    (daemon.inbox / "2027/01").mkdir(parents=True)
    for name in FINISHED:
        data = b"P5 60000 60000 255\n" if name == "huge.pgm" else photo("Ann", 7).read_bytes()
        (daemon.inbox / name).write_bytes(data)
    daemon.start()
    eventually(lambda: len(daemon.of("file")) == len(FINISHED))
    run("tar", "--format=gnu", "-cf", daemon.root / "copy.tar", "-C", daemon.inbox, ".")
    run("rsync", "-a", f"{daemon.inbox}/", daemon.root / "copy")
    return daemon


def run(name, *arguments):
    subprocess.run([program(name), *arguments], check=True)


def by_tar(daemon):
    run("tar", "-xf", daemon.root / "copy.tar", "-C", daemon.inbox)
    assert (daemon.inbox / "a.pgm").stat().st_mtime_ns % 10**9 == 0


def by_rsync(daemon):
    run("rsync", "-a", f"{daemon.root}/copy/", daemon.inbox)


def by_setting_times_after_closing(daemon):
    with tarfile.open(daemon.root / "copy.tar") as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            (file := daemon.inbox / member.name).parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(archive.extractfile(member).read())
            time.sleep(0.05)
            os.utime(file, (member.mtime, member.mtime))


def assert_nothing_came_again(daemon):
    time.sleep(0.6)
    assert daemon.name_of(photo("Bea", 7)) == "Bea"
    eventually(lambda: daemon.metric("source_backlog_files") == 0)
    files = [e["file"] for e in daemon.journalled("file") if not e["file"].startswith("shown")]
    assert sorted(files) == sorted(FINISHED)


def test_emptied_and_filled_again_while_the_daemon_runs(daemon):
    for restore in (by_tar, by_rsync, by_setting_times_after_closing):
        for entry in daemon.inbox.iterdir():
            shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
        time.sleep(0.7)  # for the deletions to be noticed
        restore(daemon)
        assert_nothing_came_again(daemon)


def test_absent_then_empty_across_a_restart(daemon):
    shutil.rmtree(daemon.inbox)
    daemon.wait("source", state="down")
    daemon.stop()
    daemon.start().wait("source", state="down")
    daemon.inbox.mkdir()
    daemon.wait("source", state="up")
    daemon.stop()
    by_tar(daemon)
    daemon.start()
    assert_nothing_came_again(daemon)
    (daemon.inbox / "a.pgm").touch()
    assert daemon.wait("identity", file="a.pgm")["name"] == "Ann"

import io
import json
import os
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest

from fisherd.config.settings import Settings
from fisherd.ops import archive, backup, restore
from fisherd.service import restoring
from fisherd.visits import history
from tests.harness import program
from tests.harness.backups import contents, small_site
from tests.harness.daemon import fisherd, json_lines
from tests.harness.faces import photo


def flags(settings):
    return "--people", settings.people, "--state", settings.state


def whose(settings):
    visits = history.visits(settings.journal_path)
    return [visit.name for visit in visits], os.listdir(settings.people)


def test_a_running_daemon_moves_to_another_machine_and_goes_back_in_time(make_daemon, tmp_path):
    def names(daemon):
        return [visit["name"] for visit in json_lines("history", "--config", daemon.config)]

    old, new, file = make_daemon().start(), make_daemon(people={}), tmp_path / "backup"
    (ann,) = old.show(photo("Ann", 7))
    old.cli("backup", file)
    assert file.stat().st_mode & 0o077 == 0
    shutil.copytree(old.inbox, new.inbox, dirs_exist_ok=True)
    fisherd("restore", file, "--people", new.people, "--state", new.state)
    assert contents(new.people) == contents(old.people)
    shutil.copy(photo("Bea", 7), new.start().inbox / "new.pgm")
    new.wait("file", file="new.pgm")
    assert (names(new), new.of("heartbeat")[-1]["model"]) == (["Ann", "Bea"], ann["model"])
    new.stop()

    old.show(photo("Cy", 7))
    shutil.rmtree(old.people / "Dov")
    old.cli("restore", file, input="n\n", status=1)
    assert names(old) == ["Ann", "Cy"]
    fisherd("restore", file, "--state", old.state, "--yes")
    (dov,) = old.show(photo("Dov", 7))
    assert (names(old), dov["epoch"] != ann["epoch"]) == (["Ann", "Dov"], True)
    old.stop()


def tar_of(**files):
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w:gz") as tar:
        for name, content in files.items():
            (info := tarfile.TarInfo(name)).size = len(content)
            tar.addfile(info, io.BytesIO(content))
    return data.getvalue()


def test_a_damaged_or_foreign_archive_changes_nothing(tmp_path):
    site, file = small_site(tmp_path / "site", "Ann"), tmp_path / "backup"
    backup.back_up(small_site(tmp_path / "other", "Bea"), file)
    sound, before = file.read_bytes(), contents(tmp_path / "site")
    manifest = {
        "format": 1,
        "made_at": 1,
        "entries": 1,
        "size": 1,
        "has_people": True,
        "folders": {},
    }

    def claiming(name, **fields):
        return tar_of(**{archive.MANIFEST: json.dumps(manifest | fields).encode(), name: b"x"})

    for data, cause in [
        (sound[:-4], "damaged"),
        (sound[:4000] + b"X" * 8 + sound[4008:], "damaged"),
        (photo("Ann", 1).read_bytes(), "not a fisherd backup"),
        (tar_of(notes=b"x"), "not a fisherd backup"),
        (claiming("people/../../outside"), "does not belong"),
        (claiming("people/a", format=2), "format 2"),
        (claiming("people/a", size=10**18), "free space"),
        (claiming("state/journal.db"), "damaged"),
    ]:
        file.write_bytes(data)
        assert cause in fisherd("restore", file, "--yes", *flags(site), status=1).stderr
        assert contents(tmp_path / "site") == before
    file.write_text("notes")
    assert "not a backup" in fisherd("backup", file, *flags(site), status=2).stderr


@pytest.mark.parametrize("crash_at", range(5))
def test_a_crash_leaves_the_old_data_or_the_new(tmp_path, monkeypatch, crash_at):
    site, file = small_site(tmp_path / "site", "Ann"), tmp_path / "backup"
    backup.back_up(small_site(tmp_path / "other", "Bea"), file)
    if not (child := os.fork()):
        rename, calls = Path.replace, iter(range(99))
        monkeypatch.setattr(
            Path,
            "replace",
            lambda *paths: os._exit(9) if next(calls) == crash_at else rename(*paths),
        )
        try:
            restore.restore(site, file, print)
        finally:
            os._exit(0)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == (9 if crash_at < 4 else 0)
    restoring.finish(site)
    assert whose(site) == ((["Bea"], ["Bea"]) if crash_at else (["Ann"], ["Ann"]))


@pytest.mark.parametrize(("plan", "cause"), [("{", "is damaged"), ('{"format": 2}', "format 2")])
def test_a_plan_that_cannot_be_followed_is_named(tmp_path, plan, cause):
    site = small_site(tmp_path, "Ann")
    (site.state / "restore.json").write_text(plan)
    assert cause in fisherd("people", *flags(site), status=1).stderr
    assert whose(site) == (["Ann"], ["Ann"])


def test_tar_itself_unpacks_a_backup(tmp_path):
    site, file = small_site(tmp_path / "site", "Ann"), tmp_path / "backup"
    backup.back_up(site, file)
    subprocess.run([program("tar"), "-xzf", file, "-C", tmp_path], check=True)
    assert contents(tmp_path / "people") == contents(site.people)
    assert whose(Settings(people=tmp_path / "people", state=tmp_path / "state")) == whose(site)


def test_a_rename_during_a_backup_is_in_all_of_it(tmp_path, monkeypatch):
    site, file, write = small_site(tmp_path / "site", "Ann"), tmp_path / "backup", archive.write

    def rename_first(*arguments):
        monkeypatch.setattr(archive, "write", write)
        fisherd("rename", "Ann", "Bea", *flags(site))
        write(*arguments)

    monkeypatch.setattr(archive, "write", rename_first)
    backup.back_up(site, file)
    new = Settings(people=tmp_path / "people", state=tmp_path / "state")
    restore.restore(new, file, pytest.fail)
    assert whose(new) == (["Bea"], ["Bea"])

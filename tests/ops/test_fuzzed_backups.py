"""A backup is restored into a state that works, or is refused and changes nothing."""

import gzip
import io
import json
import os
import shutil
import sqlite3
import tarfile
import tempfile
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fisherd.config.settings import Settings
from fisherd.config.tokens import Tokens
from fisherd.errors import FisherdError
from fisherd.events.keys import Keys
from fisherd.events.recorder import Recorder
from fisherd.household.changes import ChangeLog
from fisherd.ops import archive, backup, restore
from fisherd.service import restoring
from fisherd.sources.camera.regions import save_drawn_regions
from fisherd.visits import history
from tests.harness.backups import contents, small_site
from tests.harness.events import seen, write_first_format
from tests.harness.fuzzing import change_something, share_of_cases, spoilt

FOREIGN = "people/.stfolder/marker"  # another program's, which every restore must leave
PARTS = ["", ".", "..", "Ann", "Bea", ".nobody", ".stfolder", restoring.STAGING, "é", "\udcff"]
PARTS += ["x" * 300, "a/" * 1500 + "a", "a\nb", "lock", "restore.json", "journal.db-wal"]
PARTS += sorted(restoring.STATE_ENTRIES)
names = st.builds(
    lambda top, parts: "/".join([top, *parts]),
    st.sampled_from(["people"] * 4 + ["state"] * 4 + ["", "..", archive.MANIFEST]),
    st.lists(st.sampled_from(PARTS), min_size=1, max_size=2),
)
KINDS = [tarfile.REGTYPE] * 4 + [tarfile.DIRTYPE] * 2
KINDS += [tarfile.SYMTYPE, tarfile.LNKTYPE, tarfile.FIFOTYPE, tarfile.GNUTYPE_SPARSE]
TIMES = ["-1", "nan", "inf", "1e30", "1e999990", "1e999999999", "", "x"]
extended_headers = st.sampled_from(
    [{"mtime": text} for text in TIMES]
    + [{"size": "-1"}, {"size": "9" * 30}, {"GNU.sparse.map": "0,1"}, {"hdrcharset": "BINARY"}]
    + [{"GNU.sparse.major": "1", "GNU.sparse.minor": "0"}, {"GNU.sparse.size": "x"}]
)
STATEMENTS = [
    "DROP TABLE marks",
    "DELETE FROM head",
    "UPDATE head SET seq = -1",
    "UPDATE head SET clock = x'00'",
    "UPDATE events SET run = 'x'",
    "UPDATE events SET body = NULL",
    "INSERT INTO marks VALUES ('a', 1, 2)",
    "PRAGMA user_version = 0",
    "PRAGMA user_version = 1",
    "PRAGMA user_version = 9",
    "ALTER TABLE events ADD COLUMN more",
    "CREATE TRIGGER t BEFORE INSERT ON events BEGIN SELECT raise(ABORT, 'no'); END",
]
# Whoever next holds the state would carry this out.
ERASING = {"format": 1, "unfinished": [{"steps": ["folder"], "edit": {"remove": ["../outside"]}}]}


@pytest.fixture(scope="module")
def root(tmp_path_factory, model_path):
    """It holds a sound `backup`, and the site `old` to restore onto."""
    root = tmp_path_factory.mktemp("backups")
    saved = small_site(root / "saved", "Bea")
    shutil.copy(model_path, saved.model_path)
    Tokens(saved.state).add("program", "full")
    Keys(saved.state).add("hall")
    save_drawn_regions(saved.state, "door", ((0, 0, 1, 1),))
    (saved.state / "changes.json").write_text('{"format": 1, "former_names": {"bea": ["Bee"]}}')
    backup.back_up(saved, root / "backup")
    small_site(root / "old", "Ann")
    (root / "old" / FOREIGN).parent.mkdir()
    for name in (FOREIGN, "outside"):
        (root / "old" / name).write_text("not fisherd's")
    return root


def members_of(root):
    """The manifest, and each other member's header and content."""
    with tarfile.open(root / "backup") as tar:
        found = [(info, tar.extractfile(info).read() if info.isfile() else b"") for info in tar]
    return json.loads(found[0][1]), found[1:]


def packed(manifest, members):
    first = tarfile.TarInfo(archive.MANIFEST), json.dumps(manifest).encode()
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w:gz", compresslevel=0) as tar:
        for info, content in (first, *members):
            info.size = len(content)
            tar.addfile(info, io.BytesIO(content))
    return data.getvalue()


def with_true_totals(manifest, members):
    totals = {"entries": len(members), "size": sum(len(content) for _, content in members)}
    return packed(manifest | totals, members)


def with_content(root, name, change):
    manifest, members = members_of(root)
    changed = [(info, change(old) if info.name == name else old) for info, old in members]
    return with_true_totals(manifest, changed)


def is_restored(root, data):
    """Restore it onto a copy of the old site, and check either outcome."""
    with tempfile.TemporaryDirectory(dir=root) as scratch:
        site = shutil.copytree(root / "old", Path(scratch, "site"))
        (file := Path(scratch, "backup")).write_bytes(data)
        settings = Settings(people=site / "people", state=site / "state")
        before = contents(site), sorted(site.rglob("*"))
        try:
            restore.restore(settings, file, lambda folders: None)
        except FisherdError:
            assert (contents(site), sorted(site.rglob("*"))) == before
            return False
        assert sorted(os.listdir(scratch)) == ["backup", "site"]
        assert sorted(os.listdir(site)) == ["outside", "people", "state"]
        assert contents(site)[FOREIGN] == before[0][FOREIGN]
        check_works(settings)
        return True


def check_works(settings):
    paths = [*settings.people.rglob("*"), *settings.state.rglob("*")]
    assert all((path.is_file() or path.is_dir()) and not path.is_symlink() for path in paths)
    assert not any(settings.people.glob(restoring.STAGING))
    assert not (restoring.is_pending(settings.state))
    assert not (ChangeLog(settings.state).unfinished)
    for path in settings.state.iterdir():
        assert path.is_dir() == (path.name in ("keys", "weights"))
    with closing(Recorder(settings)) as recorder:
        recorder.record([seen("Newcomer")], {})
        assert recorder.fault is None
    assert "Newcomer" in [visit.name for visit in history.visits(settings.journal_path)]


def test_the_backup_that_the_others_spoil_is_sound(root):
    assert is_restored(root, with_true_totals(*members_of(root)))


@share_of_cases(0.5)
@given(st.data())
def test_spoilt_bytes(root, data):
    sound = (root / "backup").read_bytes()
    if data.draw(st.booleans()):
        is_restored(root, data.draw(spoilt(sound)))
    else:  # under a checksum that is right
        is_restored(root, gzip.compress(data.draw(spoilt(gzip.decompress(sound))), 0))


@share_of_cases(0.5)
@given(st.data())
def test_a_spoilt_manifest(root, data):
    manifest, members = members_of(root)
    manifest["folders"] = {"inbox": "abc"}
    is_restored(root, packed(change_something(data.draw, manifest), members))


@given(st.data())
def test_hostile_members(root, data):
    manifest, members = members_of(root)
    for _ in range(data.draw(st.integers(1, 2))):
        info = tarfile.TarInfo(data.draw(names))
        info.type, info.linkname = data.draw(st.sampled_from(KINDS)), "../../outside"
        info.pax_headers = dict(data.draw(st.just({}) | extended_headers))
        if data.draw(st.booleans()):  # in place of what had that name, or else beside it
            top = "/".join(info.name.split("/")[:2])
            members = [each for each in members if not each[0].name.startswith(top)]
        members.append((info, b"x" * (info.type == tarfile.REGTYPE)))
    is_restored(root, with_true_totals(manifest, members))


@pytest.mark.parametrize(
    ("name", "header"),
    [
        ("people/.stfolder/other", {}),
        (f"people/{restoring.STAGING}/a", {}),
        ("people/" + "a/" * 900 + "a", {}),
        ("people/Bea", {}),
        ("state/web.secret/a", {}),
        ("state/weights", {}),
        ("people/a", {"mtime": "1e999990"}),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_member_that_could_not_be_put_in_place_is_refused(root, name, header):
    manifest, members = members_of(root)
    (info := tarfile.TarInfo(name)).pax_headers = header
    assert not is_restored(root, with_true_totals(manifest, [*members, (info, b"x")]))


@share_of_cases(0.5)
@given(st.data())
def test_spoilt_files_of_the_state(root, data):
    def change(content):
        if name.endswith(".json") and data.draw(st.booleans()):
            return json.dumps(change_something(data.draw, json.loads(content))).encode()
        return data.draw(spoilt(content))

    name = data.draw(st.sampled_from(["journal.db", "model.npz", "changes.json", "regions.json"]))
    is_restored(root, with_content(root, f"state/{name}", change))


def test_a_journal_that_the_first_release_wrote_is_taken(root, tmp_path):
    write_first_format(path := tmp_path / "journal.db", [seen("Bea")])
    assert is_restored(root, with_content(root, "state/journal.db", lambda _: path.read_bytes()))


@pytest.mark.parametrize("statement", STATEMENTS)
def test_a_journal_that_fisherd_did_not_write(root, tmp_path, statement):
    def change(content):
        (path := tmp_path / "journal.db").write_bytes(content)
        with closing(sqlite3.connect(path)) as database:
            database.executescript(statement)
        return path.read_bytes()

    is_restored(root, with_content(root, "state/journal.db", change))


@pytest.mark.parametrize("content", [json.dumps(ERASING), "[" * 100_000], ids=["erasing", "deep"])
def test_a_record_of_changes_that_no_backup_has_is_refused(root, content):
    data = with_content(root, "state/changes.json", lambda _: content.encode())
    assert not is_restored(root, data)

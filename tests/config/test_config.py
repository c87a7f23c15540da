import re

import pytest

from fisherd.config import loading
from fisherd.config.mistakes import keys_of
from fisherd.config.settings import Settings
from fisherd.errors import ConfigError
from tests.harness import ROOT

EXAMPLE = (ROOT / "config/fisherd.toml").read_text()
KEYS = [key for key, _ in keys_of(Settings)]


def load(tmp_path, text, **flags):
    (tmp_path / "f.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return loading.load(tmp_path / "f.toml", **flags)


def test_every_commented_line_of_the_example_is_valid(tmp_path):
    settings = load(tmp_path, re.sub(r"(?m)^# (\[|\w+ = )", r"\1", EXAMPLE))
    assert [source.kind for source in settings.sources.values()] == ["camera", "stream", "folder"]
    assert settings.mqtt.host == "homeassistant.local"


def test_every_key_is_documented():
    page = (ROOT / "docs/configuration.md").read_text()
    leaves = {
        key.rpartition(".")[2] for key in KEYS if not any(k.startswith(key + ".") for k in KEYS)
    }
    assert [leaf for leaf in leaves if f"`{leaf}`" not in page] == []


def test_a_file_from_a_windows_editor_reads_the_same(tmp_path):
    assert load(tmp_path, EXAMPLE.replace("\n", "\r\n").encode("utf-8-sig")) == load(
        tmp_path, EXAMPLE
    )


def test_paths_start_from_the_file_and_flags_beat_it(tmp_path):
    text = 'people = "p"\nstate = "s"\n[sources.a]\ninput = "in"'
    settings = load(tmp_path, text, state="/else")
    assert (settings.people, str(settings.state)) == (tmp_path / "p", "/else")
    assert settings.sources["a"].input == str(tmp_path / "in")
    flagged = load(tmp_path, text, sources=["0", "door=rtsp://cam/live?a=b", "http://cam/?a=b"])
    assert {name: source.input for name, source in flagged.sources.items()} == {
        "source1": "0",
        "door": "rtsp://cam/live?a=b",
        "source3": "http://cam/?a=b",
    }


def test_a_path_starts_from_the_file_whatever_the_working_folder_holds(tmp_path, monkeypatch):
    monkeypatch.chdir("/dev")
    settings = load(tmp_path, '[sources.a]\ninput = "null"')
    assert settings.sources["a"].input == str(tmp_path / "null")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (
            "[recognition]\nstranger_rat = 0.1",
            "`recognition.stranger_rat`. Did you mean `stranger_rate`?",
        ),
        ("stranger_rate = 0.1", "belongs under [recognition]"),
        ('[events]\npeople = "p"', "belongs above every [section]"),
        (
            "[recognition]\nstranger_rate = 5",
            "`recognition.stranger_rate`: Expected a number <= 0.2",
        ),
        ("[recognition]\nstranger_rate = nan", "`recognition.stranger_rate`"),
        ('[recognition]\nfeatures = "sfase"', 'is not one of "auto", "builtin", "sface", "pixels"'),
        (
            '[sources.door]\ninput = "0"\nrotate = 45',
            "`sources.door.rotate`: 45 is not one of 0, 90",
        ),
        ("[sources.door]\nmin_face = 3", "`sources.door`: it needs the key `input`"),
        ('[sources.door]\ninput = "0"\nignore = [[10, 10, 200, 200]]', "as shares of the picture"),
        ('[sources."a b"]\ninput = "0"', "may hold only"),
        ('http = "9556"', "give HOST:PORT"),
        ("people = 3", "`people`: Expected a path"),
        ('people = "C:\\Users"', "not valid TOML"),
        ('format = "1"', "without quotes"),
        ("format =\u00a01", "invisible characters"),
        ("format = 2", "reads format 1"),
        ("a = 1".encode("utf-16"), "save it again as UTF-8"),
    ],
)
def test_a_mistake_is_explained(tmp_path, text, words):
    with pytest.raises(ConfigError) as refusal:
        load(tmp_path, text)
    assert words in str(refusal.value)
    assert "f.toml" in str(refusal.value)


VALUES = [
    '""',
    '"x"',
    '"\\u0000"',
    "-1",
    "0",
    "1e99",
    "inf",
    "true",
    "[]",
    "[[1]]",
    "{}",
    "{a=1}",
    "2027-01-01",
]


@pytest.mark.parametrize("key", KEYS)
def test_any_value_for_any_key_is_taken_or_clearly_refused(tmp_path, key):
    needed = {"sources": 'sources.NAME.input = "0"', "mqtt": 'mqtt.host = "h"'}.get(
        key.split(".")[0], ""
    )
    for value in VALUES:
        try:
            assert isinstance(
                load(tmp_path, f"{key} = {value}\n" + needed * (key not in needed)), Settings
            )
        except ConfigError:
            continue

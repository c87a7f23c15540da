"""The manual's links lead somewhere, and the guides' commands and settings exist."""

import re
import shlex

import click
import pytest

from fisherd.cli import fisherd
from fisherd.config.loading import load
from tests.harness import ROOT
from tests.harness.manual import examples

GUIDES = sorted((ROOT / "docs/guides").glob("*.md"))


def anchors(page):
    titles = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]


def test_every_link_leads_to_a_file_and_a_heading():
    for page in (ROOT / "README.md", *(ROOT / "docs").rglob("*.md")):
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            assert not anchor or anchor in anchors(target), f"{page.name}: {path}#{anchor}"


@pytest.mark.parametrize("guide", GUIDES, ids=lambda guide: guide.stem)
def test_a_guide_uses_only_commands_and_settings_that_exist(guide, tmp_path):
    lines = re.findall(r"(?m)(?:^    (?:\$ )?|`)fisherd ([^`|\n]+)", guide.read_text())
    assert lines
    for words in map(shlex.split, lines):
        command = fisherd
        while isinstance(command, click.Group):
            command = command.commands[words.pop(0)]
        flags = {flag for option in command.params for flag in option.opts}
        assert {word for word in words if word.startswith("-")} <= flags
    for toml in examples(f"guides/{guide.name}", "toml"):
        (tmp_path / "fisherd.toml").write_text(toml)
        load(tmp_path / "fisherd.toml")

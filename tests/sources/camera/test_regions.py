import pytest

from fisherd.errors import FisherdError
from fisherd.sources.camera.regions import drawn_regions


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"format": 2, "shapes": []}', "Upgrade fisherd"),
        ('{"format": 1, "sources": {"door": [[0, 0, 9, 9]]}}', "is damaged"),
    ],
)
def test_only_a_damaged_file_is_said_to_be_damaged(tmp_path, text, words):
    (tmp_path / "regions.json").write_text(text)
    with pytest.raises(FisherdError, match=words):
        drawn_regions(tmp_path)

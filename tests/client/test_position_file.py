import pytest

from fisherd.client import Client, Position
from fisherd.errors import FisherdError


def test_a_position_file_is_read_unless_a_later_fisherd_wrote_it(tmp_path):
    (file := tmp_path / "position.json").write_text('{"positions": {"a": ["e", 7]}, "format": 1}')
    assert Client(position_file=file).positions == {"a": Position("e", 7)}
    file.write_text(file.read_text().replace('"format": 1', '"format": 2'))
    with pytest.raises(FisherdError, match="Upgrade fisherd"):
        Client(position_file=file)

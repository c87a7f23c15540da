from tests.harness.daemon import fisherd


def test_a_failed_add_leaves_no_file_in_the_way_of_the_next_try(tmp_path):
    (tmp_path / "file").touch()
    fisherd("keys", "add", "logger", "--state", "file/state", status=1, cwd=tmp_path)
    fisherd("keys", "add", "logger", "--state", "state", cwd=tmp_path)
    assert "secret-key" in (tmp_path / "logger.key_secret").read_text()

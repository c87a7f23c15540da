import socket

import pytest

from fisherd.web.link import web_link, web_secret


@pytest.mark.parametrize("host", ["*", "0.0.0.0", "[::]"])
def test_a_link_to_every_address_names_the_machine(tmp_path, host):
    link = web_link(tmp_path, f"{host}:9556")
    assert link == f"http://{socket.gethostname()}:9556/#{web_secret(tmp_path)}"


@pytest.mark.parametrize("damaged", [b"", b"\n", b"\xff"])
def test_a_damaged_secret_is_replaced_once(tmp_path, damaged):
    (tmp_path / "web.secret").write_bytes(damaged)
    assert len(secret := web_secret(tmp_path)) == 32
    assert web_secret(tmp_path) == secret

from benchmarks.soak import soak


def test_a_short_soak_accounts_for_everything(tmp_path):
    rows, strain, accounts = soak(tmp_path, seconds=30, cameras=4)
    assert strain.files > 100
    assert set(accounts.values()) == {0}, accounts
    assert rows[-1]["threads"] <= rows[2]["threads"] + 3
    assert rows[-1]["handles"] <= rows[2]["handles"] + 10

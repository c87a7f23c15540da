from benchmarks.soak.run import soak


def test_a_short_soak_accounts_for_everything(tmp_path):
    with soak(tmp_path, seconds=30, cameras=4) as running:
        rows = list(running.parts())
        accounts = running.settle_accounts()
    assert running.strain.files > 100
    assert any(row["delays"] for row in rows[-2:])
    assert {name: count for name, count in accounts.items() if count} == {}
    assert rows[-1]["threads"] <= rows[2]["threads"] + 3
    assert rows[-1]["handles"] <= rows[2]["handles"] + 10

import json
import shutil
import subprocess

from tests.harness import FISHERD, eventually, faces
from tests.harness.daemon import fisherd
from tests.harness.servers import Prometheus


def test_one_listener_and_one_prometheus_follow_two_daemons_on_one_model(make_daemon, tmp_path):
    """The recipe in docs/operations.md."""
    people, daemons, listen = faces.enrol(tmp_path / "people"), {}, [FISHERD, "listen", "--json"]

    def train_and_copy():
        fisherd("train", people, "-o", tmp_path / "model.npz", "--features", "builtin")
        for node in ("hall", "gate"):
            shutil.copy(tmp_path / "model.npz", tmp_path / "copying")
            (tmp_path / "copying").replace(tmp_path / f"{node}.npz")

    train_and_copy()
    for node in ("hall", "gate"):
        daemon = daemons[node] = make_daemon("[events]\ncurve = true", people={})
        head = f'node = "{node}"\nmodel = "{tmp_path}/{node}.npz"\n'
        daemon.config.write_text(head + daemon.config.read_text())
        daemon.cli("keys", "add", "logger", "-o", tmp_path / f"{node}.key_secret")
        listen += [daemon.endpoint, "--key", tmp_path / f"{node}.key_secret"]
        daemon.start(ready=False)

    def heard(kind, field):
        events = map(json.loads, (tmp_path / "heard").read_text().split("\n")[:-1])
        return {(event["node"], event[field]) for event in events if event["type"] == kind}

    def by_daemon(expression):
        return [sample["value"][1] for sample in prometheus.query(expression)]

    with (
        (tmp_path / "heard").open("w") as output,
        subprocess.Popen([*listen, "--since", "0"], stdout=output) as listener,
        Prometheus(tmp_path, [daemon.http for daemon in daemons.values()]).start() as prometheus,
    ):
        try:
            eventually(lambda: heard("model", "people") == {("hall", 5), ("gate", 5)})
            faces.enrol(people, {"Newcomer": 35})
            train_and_copy()
            eventually(lambda: heard("model", "people") >= {("hall", 6), ("gate", 6)})
            shutil.copy(faces.photo("Ann", 7), daemons["hall"].inbox)
            shutil.copy(faces.photo(35, 7), daemons["gate"].inbox)
            eventually(lambda: heard("identity", "name") == {("hall", "Ann"), ("gate", "Newcomer")})
            eventually(lambda: by_daemon('fisherd_faces_total{verdict="known"}') == ["1", "1"], 60)
            assert by_daemon("fisherd_model_people") == ["6", "6"]
        finally:
            listener.kill()
    assert daemons["hall"].of("heartbeat") == []  # a subscriber with no key

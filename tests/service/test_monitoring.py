import json
import logging
import re
import shutil
import subprocess
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path

import yaml

from fisherd.service.logs import FloodGate
from tests.harness import ROOT, eventually, free_port, program
from tests.harness.faces import photo
from tests.harness.servers import Server

RULES = yaml.safe_load((ROOT / "config/alerts.yml").read_text())["groups"][0]["rules"]
CASES = Path(__file__).with_name("alerts_test.yml")


def test_every_alert_has_a_case_and_advice():
    subprocess.run([program("promtool"), "test", "rules", CASES], check=True)
    for alert in (rule["alert"] for rule in RULES if "alert" in rule):
        assert f"alertname: {alert}," in CASES.read_text()
        assert f"`{alert}`" in (ROOT / "docs/operations.md").read_text()


def test_metrics_pass_promtool_start_at_zero_and_are_documented(daemon):
    text = daemon.get("/metrics")[1]
    subprocess.run([program("promtool"), "check", "metrics"], input=text, check=True)
    for name in (
        "faces_total",
        "source_frames_dropped_total",
        "source_file_errors_total",
        "match_score_count",
    ):
        assert daemon.metric(name, source="inbox") == 0
    page = (ROOT / "docs/operations.md").read_text()
    names = re.findall(r"# TYPE fisherd_(?!process)(\w+)", text.decode())
    assert [name for name in names if f"`{name}`" not in page] == []


def test_every_panel_and_alert_finds_series_in_a_real_prometheus(make_daemon, tmp_path):
    daemons, port = [make_daemon().start() for _ in range(2)], free_port()
    scrape = (ROOT / "config/prometheus.yml").read_text().replace("15s", "1s")
    scrape = scrape.replace('["127.0.0.1:9556"]', json.dumps([daemon.http for daemon in daemons]))
    (tmp_path / "prometheus.yml").write_text(scrape + "global: {evaluation_interval: 1s}\n")
    shutil.copy(ROOT / "config/alerts.yml", tmp_path)
    command = [program("prometheus"), f"--config.file={tmp_path}/prometheus.yml"]
    command += [f"--storage.tsdb.path={tmp_path}/data", f"--web.listen-address=127.0.0.1:{port}"]

    def query(expression):
        address = (
            f"http://127.0.0.1:{port}/api/v1/query?{urllib.parse.urlencode({'query': expression})}"
        )
        try:
            with urllib.request.urlopen(address) as response:
                return json.load(response)["data"]["result"]
        except urllib.error.HTTPError as error:
            if error.code != 503:  # which means that it is still starting
                raise
            return []

    dashboard = json.loads((ROOT / "config/grafana-dashboard.json").read_text())
    assert "__inputs" not in dashboard
    assert {panel["datasource"]["uid"] for panel in dashboard["panels"]} == {"${datasource}"}
    panels = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
    # With `bool`, a comparison keeps its series whether or not it holds.
    alerts = [re.sub(r" (==|>=|>|<) ", r" \1 bool ", rule["expr"]) for rule in RULES]
    with Server(command, port).start():
        eventually(lambda: len(query("rate(fisherd_healthy[1m])")) == 2, 60)
        daemons[0].show(photo("Ann", 7))
        for expression in panels + alerts:
            ready = expression.replace("$instance", ".*").replace("$__rate_interval", "1m")
            eventually(lambda ready=ready: query(ready), 15)
        assert query("ALERTS") == []


def test_a_repeating_fault_does_not_flood_the_log():
    gate = FloodGate()

    def passes(source, at=0):
        record = logging.makeLogRecord(
            {"msg": "%s is down", "args": (source,), "relativeCreated": at * 1000}
        )
        return gate.filter(record) and record.getMessage()

    assert sum(bool(passes("door")) for _ in range(1000)) == 5
    assert passes("garden") == "garden is down"
    assert passes("door", at=301) == "door is down (995 more like it were not logged)"


def test_the_doctor_finds_faults_and_gives_fixes(make_daemon):
    daemon = make_daemon().start()
    daemon.show(photo("Ann", 7))
    report = daemon.cli("doctor").stdout
    assert "the newest file is 92x112" in report
    assert "5 people" in report
    sources = ["--source", "a=/dev/v4l/by-id/absent", "--source", f"b={daemon.root}/missing"]
    report = daemon.cli("doctor", *sources, "--state", daemon.root / "other", status=1).stdout
    assert re.findall(r"FAIL +(.*?):.*\n +fix: ", report) == [
        "http",
        "publish",
        "source a",
        "source b",
    ]

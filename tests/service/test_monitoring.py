import json
import logging
import re
import subprocess
from pathlib import Path

import yaml

from fisherd.service.logs import RepeatFilter
from tests.harness import ROOT, eventually, program
from tests.harness.faces import photo
from tests.harness.servers import Prometheus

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
    daemons = [make_daemon().start() for _ in range(2)]
    dashboard = json.loads((ROOT / "config/grafana-dashboard.json").read_text())
    assert "__inputs" not in dashboard
    assert {panel["datasource"]["uid"] for panel in dashboard["panels"]} == {"${datasource}"}
    panels = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
    # With `bool`, a comparison keeps its series whether or not it holds.
    alerts = [re.sub(r" (==|>=|>|<) ", r" \1 bool ", rule["expr"]) for rule in RULES]
    with Prometheus(tmp_path, [daemon.http for daemon in daemons]).start() as prometheus:
        query = prometheus.query
        eventually(lambda: len(query("rate(fisherd_healthy[1m])")) == 2, 60)
        daemons[0].show(photo("Ann", 7))
        for expression in panels + alerts:
            ready = expression.replace("$instance", ".*").replace("$__rate_interval", "1m")
            eventually(lambda ready=ready: query(ready), 15)
        assert query("ALERTS") == []


def test_a_repeating_fault_does_not_flood_the_log():
    gate = RepeatFilter()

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
    assert "SFace is the better choice for a door" in " ".join(report.split())
    sources = ["--source", "a=/dev/v4l/by-id/absent", "--source", f"b={daemon.root}/missing"]
    report = daemon.cli("doctor", *sources, "--state", daemon.root / "other", status=1).stdout
    assert re.findall(r"FAIL +(.*?):.*\n +fix: ", report) == [
        "http",
        "publish",
        "source a",
        "source b",
    ]

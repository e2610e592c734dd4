"""The alert rules and the dashboard, against the real Prometheus and a real server."""

import json
import re
import shutil
import subprocess
from contextlib import contextmanager, suppress
from math import isfinite
from pathlib import Path

import httpx
import pytest
import yaml

from tests.app.servers import Server, copy_store, free_port, ids, wait_until

ROOT = Path(__file__).parents[2]
PROMETHEUS = ROOT / "deploy/prometheus"
RULES = yaml.safe_load((PROMETHEUS / "alerts.yml").read_text())["groups"][0]["rules"]
PANELS = json.loads((ROOT / "deploy/grafana/dashboard.json").read_text())["panels"]

needs_prometheus = pytest.mark.skipif(
    not shutil.which("promtool"), reason="needs prometheus and promtool on PATH"
)


@contextmanager
def prometheus_scraping(server, folder):
    """The shipped configuration, with this server as its target; gives a query function."""
    config = yaml.safe_load((PROMETHEUS / "prometheus.yml").read_text())
    config["global"]["scrape_interval"] = "500ms"
    config["rule_files"] = [str(PROMETHEUS / name) for name in config["rule_files"]]
    config["scrape_configs"][0]["static_configs"] = [{"targets": [server.url.split("//")[1]]}]
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    address = f"127.0.0.1:{free_port()}"
    options = ["--config.file=prometheus.yml", "--storage.tsdb.path=tsdb", "--log.level=error"]

    def query(expression):
        with suppress(httpx.TransportError):
            url, parameters = f"http://{address}/api/v1/query", {"query": expression}
            reply = httpx.get(url, params=parameters, trust_env=False)
            if reply.status_code != 503:  # Still starting.
                series = reply.raise_for_status().json()["data"]["result"]
                return [value for each in series if isfinite(value := float(each["value"][1]))]
        return []

    command = ["prometheus", f"--web.listen-address={address}", *options]
    with subprocess.Popen(command, cwd=folder) as process:
        try:
            yield query
        finally:
            process.kill()


def browse(server, item_id):
    """A little of everything that the dashboard shows."""
    server.recommend("newcomer")
    server.click("visitor", "not-in-the-catalogue", item_id)
    listed = server.recommend("visitor")
    event = {"item_id": ids(listed)[0], "recommendation_id": listed["recommendation_id"]}
    server.post_events("visitor", event).raise_for_status()
    server.post_events("visitor", {})


@needs_prometheus
def test_the_alerts_fire_when_they_should_and_only_then():
    subprocess.run(["promtool", "test", "rules", PROMETHEUS / "alerts.test.yml"], check=True)


def test_every_alert_has_a_test_and_a_runbook_entry():
    for path in (PROMETHEUS / "alerts.test.yml", ROOT / "docs/operations.md"):
        assert set(re.findall(r"Nextclick\w+", path.read_text())) == {r["alert"] for r in RULES}


@needs_prometheus
def test_every_dashboard_query_and_alerting_metric_has_data(trained_store, shop_log, tmp_path):
    unanswered = {
        target["expr"].replace("$__rate_interval", "1m")
        for panel in PANELS
        for target in panel["targets"]
    }
    for rule in RULES:
        unanswered |= set(re.findall(r"\b(?:nextclick_\w+|up)(?:\{[^}]*\})?", rule["expr"]))
    unanswered.remove('nextclick_requests_total{status=~"5.."}')  # Appears with the first 5xx.

    store = copy_store(trained_store, tmp_path)
    with (
        Server(store, tmp_path, monitor_share=1) as server,
        prometheus_scraping(server, tmp_path) as query,
    ):

        def answered():
            browse(server, shop_log.item_ids[0])
            if query("up"):
                unanswered.difference_update([each for each in unanswered if query(each)])
            return not unanswered

        with suppress(AssertionError):
            wait_until(answered)
    assert unanswered == set()

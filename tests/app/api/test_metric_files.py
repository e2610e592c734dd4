import shutil
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.app.servers import Server, frozen, wait_until


@pytest.fixture(scope="module")
def pair(trained_store, redis, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pair")
    with Server(trained_store, folder, redis_url=redis.url, workers=2) as server:
        # While one worker is frozen, the other takes each new connection.
        server.http.headers["Connection"] = "close"
        server.http.get("/healthz")
        yield server
    assert "Traceback" not in server.log


def files_of(worker):
    return [Path(file.path) for file in worker.open_files() if file.path.endswith(".db")]


def series(reply):
    families = text_string_to_metric_families(reply.raise_for_status().text)
    return {(sample.name, str(sample.labels)) for family in families for sample in family.samples}


@pytest.mark.parametrize("everything", [True, False], ids=["the folder", "one file"])
def test_deleted_metrics_are_refused_until_they_are_whole_again(pair, everything):
    _, other = pair.workers()
    pair.click("counted", "a")
    stored = pair.metric("nextclick_events_total", outcome="stored")
    (gauges,) = {path for path in files_of(other) if "livesum" in path.name}

    with frozen(other):
        before = series(pair.http.get("/metrics"))
        if everything:
            shutil.rmtree(gauges.parent)
        else:
            gauges.unlink()
        assert pair.http.get("/metrics").status_code == 503

    wait_until(lambda: pair.http.get("/metrics").is_success)
    assert series(pair.http.get("/metrics")) >= before
    assert pair.metric("nextclick_model_info") == 2
    pair.click("counted", "b")
    assert pair.metric("nextclick_events_total", outcome="stored") == stored + 1

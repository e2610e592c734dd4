"""What 0.1.0 stored still opens, and what its docs showed still works.

These tests outlive any redesign, so they use only the `nextclick` command, HTTP, and the Python
names that 0.1.0's docs show. If one fails, mend the product and leave the test as it is.
"""

import json
import pickle
import re
import shutil
import tarfile
from pathlib import Path
from urllib.parse import unquote

import duckdb
import pytest

from nextclick import Query, Recommender
from tests.app.servers import Server, exported_rows, ids, wait_until
from tests.doc_runner import run_steps, steps_of, write_example_files
from training.logs import read_log
from training.logs.published import read_published

DOCS = Path(__file__).parent / "released" / "0.1.0.md"
LOG, ITEMS = "shop/events.parquet", "shop/items.parquet"
READER_FLAGS = """session-column visitor-column item-column time-column order-column type-column
    event-type session-gap max-session-length date-order encoding max-rejected json"""
CATALOGUE_FLAGS = "items items-column items-encoding"
FLAGS = {
    "demo": "port",
    "inspect": f"{READER_FLAGS} {CATALOGUE_FLAGS}",
    "train": f"""{READER_FLAGS} {CATALOGUE_FLAGS} store model text-encoder test epochs no-blend
        warm-start device seed""",
    "evaluate": f"{READER_FLAGS} store version device exclude-seen",
    "recommend": "store version device exclude-seen exclude category candidate explain json",
    "serve": """store host port workers device threads playground max-pending drain-seconds
        redis-url redis-memory-mb redis-read-timeout redis-write-timeout session-ttl
        max-session-events event-id-ttl max-log-events api-key admin-key cors-origins
        monitor-share shadow-version canary-version canary-share""",
    "refresh": f"{READER_FLAGS} {CATALOGUE_FLAGS} store",
    "models list": "store json",
    "models promote": "store force json",
    "models rollback": "store json",
    "models prune": "store keep json",
    "events export": "store redis-url json",
    "simulate": "seed json",
}
JSON_KEYS = {
    f"inspect {LOG} --items {ITEMS}": (
        "events sessions items rejected rejections files left_out kept catalogue"
    ),
    "recommend sku-1": "items source model_version",
    "models rollback": "live",
    f"train {LOG} --model covisit": "version promoted objections seconds validation baselines test",
    "evaluate last-week.csv": (
        "version examples hr@20 mrr@20 ndcg@20 intervals by_length by_target served"
    ),
    "refresh exports": "version promoted objections seconds",
    "models list": "live versions unreadable",
    "models prune": "pruned",
    "events export exports": "path events forgotten dropped",
    "simulate another-shop": "events sessions items",
}


@pytest.fixture(scope="module")
def unpacked(real_data, tmp_path_factory):
    """In `models`, a network with text is live after a covisit version. `indexed` has an index."""
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(real_data / "released" / "0.1.0.tar.xz") as archive:
        archive.extractall(folder)
    folder /= "0.1.0"
    write_example_files(folder, folder / LOG, folder / ITEMS)
    return folder


@pytest.fixture
def expected(unpacked, nextclick, tmp_path):
    """Copy the release's files into the current folder, and give what 0.1.0 found in them."""
    shutil.copytree(unpacked, tmp_path, dirs_exist_ok=True)
    return json.loads((tmp_path / "expected.json").read_text())


def listed(nextclick, clicks, *flags):
    return ids(nextclick("recommend", *clicks, "-k", 10, "--json", *flags).json)


@pytest.mark.parametrize("store", ["models", "indexed"])
def test_a_store_gives_the_same_lists(store, expected, nextclick):
    recommender = Recommender.load(store, device="cpu", threads=1)
    for clicks, items in expected["lists"][store]:
        assert [item for item, _ in recommender.recommend(clicks, k=10)] == items
        [in_a_batch] = recommender.recommend_batch([Query(clicks, k=10)])
        assert [item for item, _ in in_a_batch] == items
        assert listed(nextclick, clicks, "--store", store) == items
    assert recommender.catalogue.title("sku-1")


def test_the_earlier_version_can_be_gone_back_to(expected, nextclick):
    first, before = expected["first_version"], nextclick("models", "list", "--json").json
    assert (len(before["versions"]), len(before["unreadable"])) == (2, 0)
    assert len(list(Recommender.load("models", version=first).similar("sku-1", k=5))) == 5
    assert nextclick("models", "rollback", "--json").json["live"] == first
    assert nextclick("recommend", "sku-1", "--json").json["model_version"] == first
    nextclick("models", "promote", before["live"], "--force")
    assert nextclick("recommend", "sku-1", "--json").json["model_version"] == before["live"]


def test_redis_keeps_its_sessions_stock_and_events(expected, nextclick, tmp_path):
    sessions = {unquote(session): items for session, items in expected["sessions"].items()}
    with Server(tmp_path / "models", tmp_path) as server:

        def served(clicks):
            reply = server.http.post("/recommendations", json={"items": clicks, "k": 10})
            return ids(reply.raise_for_status().json())

        wait_until(lambda: expected["sold_out"] not in served(["sku-1"]))
        for clicks, items in expected["lists"]["models"]:
            in_stock = [item for item in items if item != expected["sold_out"]]
            assert served(clicks)[: len(in_stock)] == in_stock
        for session, items in sessions.items():
            assert server.history(session) == items
            assert ids(server.recommend(session, k=10)) == served(items)

        server.click("late", "sku-11")
        sessions["late"].append("sku-11")
        assert server.history("late") == sessions["late"]
        server.set_available(True, expected["sold_out"])
        wait_until(lambda: expected["sold_out"] in served(["sku-1"]))

    # 0.1.0 exported some of its events and left the rest in Redis. Each must come out once.
    nextclick("events", "export", "exports")
    rows = exported_rows(tmp_path / "exports")
    assert len(rows) == expected["events"] + 1
    for session, items in sessions.items():
        assert [row["item_id"] for row in rows if row["session_id"] == session] == items
    clicks = [item for session in read_log(["exports"]) for item in session]
    assert sorted(clicks) == sorted(row["item_id"] for row in rows)


@pytest.mark.parametrize("store", ["models", "indexed"])
def test_a_store_can_be_refreshed(store, expected, nextclick):
    outcome = nextclick("refresh", "exports", "--store", store, "--json").json
    assert (
        nextclick("models", "list", "--store", store, "--json").json["live"] == outcome["version"]
    )
    for clicks, items in expected["lists"][store][:4]:  # the fifth is of popular items, which age
        assert len({*items} & {*listed(nextclick, clicks, "--store", store)}) >= 7


def test_a_new_item_is_read_by_the_stores_text_encoder(expected, nextclick):
    with Path("products.csv").open("a") as catalogue:
        catalogue.write('new-mug,"Ivermere Glass Mug, Teal",Kitchen|Mug\n')
    nextclick("refresh", "--items", "products.csv")
    assert "sku-1" in listed(nextclick, ["new-mug"])


def test_training_goes_on_from_the_stored_weights(expected, nextclick):
    duckdb.execute(f"COPY (FROM '{LOG}' WHERE timestamp > '2026-01-26') TO 'last-days.csv'")
    flags = "--items", ITEMS, "--warm-start", "--epochs", 1, "--no-blend", "--json"
    outcome = nextclick("train", "last-days.csv", "exports", *flags).json
    assert nextclick("models", "list", "--json").json["live"] == outcome["version"]
    # From random weights, one pass over those few days gives about 0.66.
    assert nextclick("evaluate", "last-week.csv", "--json").json["hr@20"] > 0.8


def test_what_the_docs_showed_works(expected, nextclick):
    # The runner trains covisit to save time, which the gate would refuse over the live network.
    nextclick("models", "rollback")
    [(reply, shown)] = run_steps(steps_of(DOCS), nextclick)
    assert reply.keys() >= shown.keys()
    assert reply["items"][0].keys() >= shown["items"][0].keys()


def test_json_output_keeps_its_keys(expected, nextclick):
    for command, keys in JSON_KEYS.items():
        assert nextclick(*command.split(), "--json").json.keys() >= set(keys.split()), command


def test_commands_keep_their_flags(nextclick):
    for command, flags in FLAGS.items():
        offered = re.findall(r"--([a-z-]+)", nextclick(*command.split(), "--help").out)
        assert set(offered) >= set(flags.split()), command


def test_the_papers_files_are_still_read(tmp_path):
    (tmp_path / "all_train_seq.txt").write_bytes(pickle.dumps([[1, 2]]))
    (tmp_path / "test.txt").write_bytes(pickle.dumps(([[2]], [3])))
    assert [list(log) for log in read_published(tmp_path)] == [[["1", "2"]], [["2", "3"]]]

"""The catalogue has a life of its own, as a shop's engineer meets it."""

import json

import pytest

from nextclick import Recommender
from tests.app.servers import ADMIN, RedisServer, Server, copy_store, ids, republish, wait_until
from tests.feeds import described, write_feed

CLICK = "sku-1"


@pytest.fixture
def store(trained_store, tmp_path):
    return copy_store(trained_store, tmp_path)


@pytest.fixture
def items(shop_products):
    return described(shop_products)


@pytest.fixture
def best(trained_store):
    return Recommender.load(trained_store).recommend([CLICK]).item_ids[0]


@pytest.fixture
def load(nextclick, store, tmp_path):
    def load(items, *flags, status=0):
        file = write_feed(tmp_path / "feed.jsonl", items)
        return nextclick(
            "catalogue", "load", file, "--store", store, "--json", *flags, status=status
        )

    return load


@pytest.fixture
def server(store, tmp_path):
    with Server(store, tmp_path) as server:
        yield server


def listed(store, clicks=(CLICK,), **options):
    return Recommender.load(store).recommend(clicks, **{"k": 500} | options).item_ids


def served(server, **options):
    return ids(
        server.http.post("/recommendations", json={"items": [CLICK], "k": 500} | options).json()
    )


def patch(server, *changes):
    return server.http.patch("/items", json=changes, headers=ADMIN)


def test_no_rollback_or_training_brings_back_a_sold_out_item(
    nextclick, load, store, items, best, tmp_path
):
    nextclick("simulate", "shop", "--n-items", 480, "--n-sessions", 1000)
    train = "train", "shop/events.parquet", "--model", "covisit", "--store", tmp_path / "other"
    file = write_feed(tmp_path / "old.jsonl", items)
    nextclick(*train, "--items", file)
    items[best]["available"] = False
    newer = write_feed(tmp_path / "newer.jsonl", items)
    nextclick("catalogue", "load", newer, "--store", tmp_path / "other")
    rollback = "models", "rollback", "--store", tmp_path / "other"
    refresh = "refresh", "--items", file, "--store", tmp_path / "other"
    for command in train, (*train, "--items", file), refresh, rollback:
        nextclick(*command)
        found = listed(tmp_path / "other", categories=items[best]["categories"])
        assert found
        assert best not in found


def test_the_file_of_a_refused_run_is_not_loaded(nextclick, store, items, best, tmp_path):
    nextclick("simulate", "shop", "--n-items", 480, "--n-sessions", 300)
    items[best]["available"] = False
    file = write_feed(tmp_path / "items.jsonl", items)
    train = "train", "shop/events.parquet", "--model", "popular", "--items", file, "--store", store
    assert "was not loaded" in nextclick(*train, status=3).out
    assert best in listed(store)


def test_an_item_left_out_of_a_whole_feed_is_read_but_not_listed(load, store, items, best):
    before = listed(store, [best], k=10)
    del items[best]
    assert load(items).json["withdrawn"] == 1
    assert best not in listed(store) + listed(store, [])
    assert listed(store, [best], k=10) == before
    assert best in Recommender.load(store).for_replay().recommend([CLICK]).item_ids


def test_a_refresh_with_only_stock_keeps_the_categories(nextclick, store, items, best, tmp_path):
    (tmp_path / "stock.csv").write_text(f"item_id,stock\n{best},0\n{CLICK},4\n")
    nextclick("refresh", "--items", "stock.csv", "--store", store)
    category = items[best]["categories"][0]
    expected = {item for item in items if category in items[item]["categories"]} - {best}
    assert set(listed(store, categories=[category], exclude_seen="none")) == expected


@pytest.mark.parametrize(
    ("spoil", "flags", "words"),
    [
        (lambda items: {it: {"available": False} for it in items}, ["--partial"], "480 of the 480"),
        (lambda items: dict(list(items.items())[:200]), [], "280 of the 480"),
        (lambda items: {it.upper(): items[it] for it in items}, [], "0 of its 480 ids"),
        (lambda items: {it.upper(): items[it] for it in items}, ["--partial"], "0 of its"),
    ],
)
def test_a_bad_feed_is_refused_with_the_figures(nextclick, load, store, items, spoil, flags, words):
    before = listed(store)
    assert words in load(spoil(items), *flags, status=3).err
    if flags:
        assert (
            words in nextclick("refresh", "--items", "feed.jsonl", "--store", store, status=1).err
        )
    assert listed(store) == before
    load(spoil(items), *flags, "--force")
    assert listed(store) != before


def test_a_dry_run_changes_nothing(load, store, items, best):
    items[best]["available"] = False
    assert load(items, "--dry-run").json["sold_out"] == 1
    assert best in listed(store)


def test_a_patch_holds_until_the_feed_changes_that_field(server, load, items, best):
    def load_and_wait(**changes):
        items[best] |= changes
        load(items)
        read = lambda: server.http.get(f"/items/{best}", headers=ADMIN).json()  # noqa: E731
        wait_until(lambda: read().get("price") == changes["price"])

    server.set_available(False, best)
    load_and_wait(price=1)
    assert best not in served(server)
    load_and_wait(price=2, available=False)
    load_and_wait(price=3, available=True)
    assert best in served(server)
    server.set_available(True, best)
    load_and_wait(price=4, available=False)
    assert best not in served(server)


def test_a_new_product_is_listed_at_once_by_its_categories(server, store, items, best):
    new = {
        "item_id": "new",
        "title": "New",
        "category": items[best]["categories"],
        "price": "2,50 €",
    }
    reply = patch(server, new, {"item_id": best, "margin": 3}).json()
    assert reply == {"updated": 2, "new": ["new"], "new_attributes": ["margin"]}
    wait_until(lambda: "new" in served(server, category=items[best]["categories"][:1]))
    after_it = server.http.get("/items/new/similar").json()
    assert (after_it["source"], "new" in ids(after_it)) == ("model", False)
    assert server.http.get("/items/new", headers=ADMIN).json()["price"] == 2.5
    wait_until(lambda: "new" in listed(store))


def test_a_new_variant_takes_the_place_of_one_that_is_sold_out(load, store, items, best):
    items[best] |= {"group": "shirt", "available": False}
    load(items | {"shirt-blue": {"group": "shirt"}})
    assert listed(store, k=1) == ["shirt-blue"]


def test_a_log_that_names_products_lists_their_variants(load, store, items, best):
    variants = {
        f"{item}/{size}": {"group": item, "available": size == "M"}
        for item in items
        for size in "SM"
    }
    before = listed(store, k=10, exclude_seen="none")
    load(variants, "--items-column", "item=item_id", "--force")
    assert listed(store, k=10, exclude_seen="none") == [f"{item}/M" for item in before]
    assert listed(store, [f"{CLICK}/S"], k=10, exclude_seen="none")[0] == f"{before[0]}/M"


def test_null_hands_a_field_back_and_delete_withdraws(server, items, best):
    def read():
        return server.http.get(f"/items/{best}", headers=ADMIN).json()

    patch(server, {"item_id": best, "title": "Other", "categories": ["Sale > Last"]})
    assert (read()["title"], read()["live_changes"]) == ("Other", ["categories", "title"])
    assert served(server, category="Last") == [best]
    patch(server, {"item_id": best, "title": None, "categories": None})
    assert (read()["title"], served(server, category="Last")) == (items[best]["title"], [])
    assert server.http.delete(f"/items/{best}", headers=ADMIN).status_code == 204
    assert (read()["available"], best in served(server)) == (False, False)
    server.set_available(True, best)
    wait_until(lambda: best in served(server))
    assert server.http.get("/items/nothing", headers=ADMIN).status_code == 404


def test_a_patch_of_the_stock_sells_out_and_restocks(server, load, items, best):
    for change, is_listed in (
        ({"stock": 0}, False),
        ({"stock": 3}, True),
        ({"sold_out": True}, False),
    ):
        patch(server, {"item_id": best} | change).raise_for_status()
        assert (best in served(server)) == is_listed
    patch(server, {"item_id": best, "stock": 0, "sold_out": None}).raise_for_status()
    assert best not in served(server)
    load(items | {best: items[best] | {"stock": 50}})
    wait_until(lambda: best in served(server))
    patch(server, {"item_id": best, "quantity": 0}).raise_for_status()  # The size of a pack.
    assert best in served(server)
    for change in {"available": False}, {"stock": 4}, {"stock": None}:
        patch(server, {"item_id": best} | change).raise_for_status()
        assert best not in served(server)
    for wrong in {"sale_price": 1}, {"price": -5}, {"item_id": f" {best}", "price": 1}:
        assert patch(server, {"item_id": best} | wrong).status_code == 422


def test_a_wrong_patch_is_named_and_stores_nothing(server, best):
    for wrong, words in [
        ({"available": "no"}, "true or false"),
        ({"availble": False}, "too like 'available'"),
        ({"price": "cheap"}, "not a price"),
        ({"categories": [{"a": 1}]}, "a text"),
        ({"withdrawn": True}, "cannot be the name"),
        ({}, "at least one attribute"),
    ]:
        reply = patch(server, {"item_id": best, "available": False}, {"item_id": "sku-9"} | wrong)
        assert (reply.status_code, reply.json()["detail"][0]["loc"][:2]) == (422, ["body", 1])
        assert words in reply.text
    assert best in served(server)


def test_changes_reach_replicas_later_versions_and_an_emptied_redis(
    nextclick, store, best, tmp_path
):
    with RedisServer(tmp_path) as redis:
        with (
            Server(store, tmp_path, redis_url=redis.url) as one,
            Server(store, tmp_path, redis_url=redis.url) as other,
        ):
            patch(one, {"item_id": best, "available": False, "title": "=1+1"})
            wait_until(lambda: best not in served(other))
            nextclick("models", "promote", newer := republish(store), "--store", store)
            wait_until(lambda: other.http.get("/readyz").json()["model_version"] == newer)
            assert best not in served(other)
        redis.client.flushall()
        with Server(store, tmp_path, redis_url=redis.url) as again:
            assert best not in served(again)
        (store / "catalogue/changes.sqlite").unlink()
        for name in "all.jsonl", "all.csv":
            nextclick("catalogue", "export", name, "--store", store, "--redis-url", redis.url)
    rows = {it["item_id"]: it for it in map(json.loads, (tmp_path / "all.jsonl").open())}
    assert (len(rows), rows[best]["available"], rows[best]["title"]) == (480, False, "=1+1")
    assert f"{best},'=1+1," in (tmp_path / "all.csv").read_text()


def test_a_damaged_feed_leaves_the_earlier_one_in_service(server, store, best):
    current = json.loads((store / "catalogue/current.json").read_text())
    (store / "catalogue/current.json").write_text(json.dumps(current | {"stamp": 7}))
    assert "half-copied" in wait_until(lambda: server.http.get("/readyz").json()["feed_refused"])
    assert best in served(server)

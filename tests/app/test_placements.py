"""Rules, placements and rails over HTTP and on the command line."""

import json
import time

import pytest

from model_store import ModelStore
from nextclick import Recommender
from tests.app.servers import ADMIN, RedisServer, Server, copy_store, exported_rows, ids, wait_until
from tests.feeds import described, feed_of, write_feed


@pytest.fixture(scope="module")
def store(trained_store, shop_products, tmp_path_factory):
    store = copy_store(trained_store, tmp_path_factory.mktemp("shop"))
    items = {
        item_id: item | {"group": f"g{n // 2}", "price": n % 50, "margin": n % 3}
        for n, (item_id, item) in enumerate(described(shop_products).items())
    }
    ModelStore(store).feeds.load(feed_of(items), is_whole=True)
    return store


@pytest.fixture(scope="module")
def redis(tmp_path_factory):
    with RedisServer(tmp_path_factory.mktemp("redis")) as redis:
        yield redis


@pytest.fixture(scope="module")
def server(store, redis, tmp_path_factory):
    settings = {"session_ttl": 30 * 86_400, "actions": "bezahlt=purchase", "api_key": "shop"}
    with Server(store, tmp_path_factory.mktemp("log"), redis_url=redis.url, **settings) as server:
        server.http.headers["Authorization"] = "Bearer shop"
        yield server


def ask(server, headers=None, **body):
    return server.http.post("/recommendations", json={"items": ["sku-1"]} | body, headers=headers)


def test_http_the_command_line_and_python_give_one_list(server, store, nextclick):
    options = {
        "placement": "product",
        "filter": {"price": {"lte": 30}},
        "boost": [{"filter": {"price": {"gt": 20}}, "by": 4}],
        "pin": [{"item_id": "sku-301", "position": 4}],
        "max_per": {"price": 1},
        "diversity": 0.2,
        "offset": 2,
        "fields": "title,price",
    }
    texts = {name: it if isinstance(it, str) else json.dumps(it) for name, it in options.items()}
    flags = [f"--{name.replace('_', '-')}={text}" for name, text in texts.items()]
    expected = Recommender.load(store).recommend(["sku-1"], **options).as_reply()["items"]
    assert (expected[1]["item_id"], expected[1]["price"]) == ("sku-301", 0)
    assert ask(server, **options).json()["items"] == expected
    assert server.http.get("/items/sku-1/similar", params=texts).json()["items"] == expected
    assert (
        nextclick("recommend", "sku-1", *flags, "--store", store, "--json").json["items"]
        == expected
    )


@pytest.mark.parametrize(
    "options",
    [
        {"filter": {"margin": 1}},
        {"filter": {"Margin ": {"gt": 1}}},
        {"boost": [{"filter": {"margin": 1}, "by": 9}]},
        {"max_per": {"margin": 1}},
        {"fields": ["idle_days"]},
        {"explain": True},
    ],
)
def test_what_is_private_needs_the_admin_key(server, options):
    assert ask(server, ADMIN, **options).status_code == 200
    assert ask(server, **options).status_code == 422
    assert server.http.post("/rails", json={"rails": [options]}).status_code == 422


def test_a_placement_reaches_other_replicas_and_may_use_what_is_private(
    server, store, redis, tmp_path
):
    saved = {"k": 3, "filter": {"margin": 2}, "explain": True}
    with Server(store, tmp_path, redis_url=redis.url) as other:
        assert server.http.put("/placements/footer", json=saved, headers=ADMIN).json() == saved
        wait_until(lambda: ask(other, placement="footer").is_success)
        both = ask(
            other,
            ADMIN,
            placement="footer",
            k=5,
            filter={"price": {"lt": 9}},
            fields="margin,price",
        )
        assert [(it["margin"], it["price"] < 9) for it in both.json()["items"]] == [(2, True)] * 5
        assert "explanation" not in ask(other, placement="footer").text
        wait_until(lambda: "footer" in Recommender.load(store).catalogue.changes.placements)
        server.http.delete("/placements/footer", headers=ADMIN).raise_for_status()
        wait_until(lambda: ask(other, placement="footer").status_code == 422)


def test_a_built_in_placement_can_be_adjusted_and_put_back(server):
    def listed():
        return ids(ask(server, placement="product", session_id="buyer", k=500).json())

    server.post_events("buyer", [{"item_id": "sku-5", "type": "bezahlt"}]).raise_for_status()
    assert not {"sku-2", "sku-5", "sku-6"} & set(listed())
    server.http.put("/placements/product", json={"exclude_purchased": False}, headers=ADMIN)
    assert {"sku-5", "sku-6"} & set(listed())
    assert "sku-2" not in listed()
    server.http.delete("/placements/product", headers=ADMIN)
    assert not {"sku-5", "sku-6"} & set(listed())
    names = server.http.get("/placements", headers=ADMIN).json()["placements"]
    assert {"product", "cart", "home", "category"} <= names.keys()


def test_a_wrong_placement_is_not_saved(server):
    reply = server.http.put("/placements/bad", json={"filter": {"colour": "red"}}, headers=ADMIN)
    assert (reply.status_code, "colour" in reply.text) == (422, True)
    assert server.http.get("/placements/bad", headers=ADMIN).status_code == 404


def test_a_placement_keeps_its_base_and_its_block_list(server):
    saved = {"placement": "category", "max_per": {"price": 5}, "exclude": ["sku-3"]}
    server.http.put("/placements/aisle", json=saved, headers=ADMIN).raise_for_status()
    candidates = ["sku-1", "sku-2", "sku-3", "sku-4"]
    found = ask(server, placement="aisle", candidates=candidates, exclude=["sku-4"]).json()
    assert sorted(ids(found)) == ["sku-1", "sku-2"]


def test_a_placement_shows_nothing_private_and_nothing_withdrawn(server):
    server.http.put("/placements/books", json={"fields": "margin"}, headers=ADMIN)
    assert ask(server, placement="books").status_code == 422
    assert "margin" in ask(server, ADMIN, placement="books").json()["items"][0]
    server.http.delete("/items/sku-290", headers=ADMIN).raise_for_status()
    found = ask(server, placement="category", candidates=["sku-290"], fields="title").json()
    assert [(it["item_id"], it["title"]) for it in found["items"]] == [("sku-290", None)]


def test_each_category_rail_gets_all_its_candidates_and_a_wrong_rail_is_named(server):
    rail = {"placement": "category", "candidates": ["sku-3", "sku-7"]}
    first, second = server.http.post("/rails", json={"rails": [rail, rail]}).json()["rails"]
    assert sorted(ids(first)) == sorted(ids(second)) == rail["candidates"]
    reply = server.http.post("/rails", json={"rails": [rail, {"filter": {"price": "x"}}]})
    assert reply.json()["detail"][0]["loc"] == ["body", "rails", 1, "filter"]
    assert ask(server, as_of=10**19).status_code == 422


def test_an_event_with_a_placement_gets_its_list(server):
    assert ids(server.post_events("walker", [{"item_id": "sku-1"}], placement="home").json())


def test_no_product_is_in_two_rails(server):
    rails = [
        {"placement": "product", "items": ["sku-1"], "k": 4},
        {"placement": "cart", "items": ["sku-1"], "k": 4},
        {"placement": "category", "candidates": ["sku-3", "sku-4", "sku-7"]},
        {"placement": "home", "k": 4},
    ]
    body = {"session_id": "new", "rails": [rail | {"fields": ["group"]} for rail in rails]}
    found = server.http.post("/rails", json=body).json()["rails"]
    groups = [{item["group"] for item in rail["items"]} for rail in found]
    assert [len(rail["items"]) for rail in found] == [4, 4, 3, 4]
    assert len(set.union(*groups)) == sum(map(len, groups))


def test_a_click_between_pages_changes_nothing(server):
    server.click("pager", "sku-1")
    first = server.recommend("pager", k=10)
    second = server.recommend("pager", k=10, offset=10)
    server.click("pager", "sku-300")
    assert ids(server.recommend("pager", k=10, offset=10, as_of=first["as_of"])) == ids(second)


def test_a_returning_visitor_first_gets_what_they_saw(server):
    server.post_events("back", [{"item_id": "sku-77", "timestamp": time.time() - 86_400}])
    assert ids(server.recommend("back"))[0] == "sku-77"


def test_an_orders_details_are_stored_and_exported(server, redis, nextclick, tmp_path):
    details = {"order_id": "A-1", "value": 12.5, "quantity": 2}
    server.post_events("payer", [{"item_id": "sku-1", "type": "purchase"} | details])
    [stored] = server.http.get("/sessions/payer", headers=ADMIN).json()["events"]
    nextclick("events", "export", "out", "--redis-url", redis.url)
    [row] = [each for each in exported_rows(tmp_path / "out") if each["session_id"] == "payer"]
    assert details.items() <= stored.items() & row.items()


def test_orders_teach_the_cart_and_idle_items_leave_the_product_rail(nextclick, tmp_path):
    """Visitors who view a torch go on to a lamp, but those who buy one buy batteries with it."""
    rows, day = ["session,item,type,order_id,time"], 86_400
    for n in range(400):
        at = 1.7e9 + n * day / 2
        other = "old-lamp" if n < 100 else "lamp"
        rows += [
            f"v{n},{item},view,,{at + m}" for m, item in enumerate(["torch", other, "battery"])
        ]
        rows += [f"b{n},{item},purchase,o{n},{at}" for item in ("torch", "battery")]
    (tmp_path / "log.csv").write_text("\n".join(rows))
    forged = [
        {"session_id": "forger", "item_id": item, "event_type": "purchase", "order_id": f"f{n}"}
        | {"timestamp": f"2024-06-01T00:{n // 60:02}:{n % 60:02}Z", "nextclick_export": 2}
        for n in range(490)
        for item in ("torch", "lamp")
    ]
    (tmp_path / "sent.jsonl").write_text("\n".join(map(json.dumps, forged)))
    nextclick("train", "log.csv", "sent.jsonl", "--model", "covisit", "--event-type", "view")

    def listed(*flags):
        return ids(nextclick("recommend", "torch", "--json", *flags).json)

    assert (listed()[0], "old-lamp" in listed()) == ("lamp", True)
    assert listed("--placement", "product") == ["lamp", "battery"]
    assert listed("--placement", "cart")[0] == "battery"
    assert listed("--purchased", "lamp", "--in-cart", "battery") == ["old-lamp"]
    plain, ruled = (
        nextclick("evaluate", "log.csv", "--json", *flags).json["served"]["hr@20"]
        for flags in ([], ["--placement", "product"])
    )
    assert (plain, ruled) == (1, 7 / 8)


def test_postage_is_no_product(nextclick, trained_store, shop_products, tmp_path):
    store, items = copy_store(trained_store, tmp_path), described(shop_products)
    items["sku-2"]["title"], items["sku-3"]["title"] = "Next Day Carriage", "Carriage Clock"
    nextclick("catalogue", "load", write_feed(tmp_path / "feed.jsonl", items), "--store", store)
    for placement in "product", "cart", "home":
        found = Recommender.load(store).recommend(["sku-1"], k=500, placement=placement).item_ids
        assert ("sku-2" in found, "sku-3" in found) == (False, True)

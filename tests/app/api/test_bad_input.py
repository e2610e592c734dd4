import json
import time

import pytest

MISTAKES = [
    *("None", "Undefined", "Null", "nil", "undefined ", " undefined", "NULL\n", "a\0b"),
    *("%5Bobject%20Object%5D", "{{product.id}}", "${id}"),
]
GOOD = {"item_id": "a"}
EVENTS = "/sessions/bad-input/events"


@pytest.mark.parametrize(
    ("path", "body", "words"),
    [
        (f"{EVENTS}?k=0", GOOD, ['"k"', "greater than or equal to 1"]),
        (f"{EVENTS}?k=1000000", GOOD, ['"k"', "500"]),
        (f"{EVENTS}?k=5&exclude_seen=some", GOOD, ["exclude_seen", "'none', 'last' or 'all'"]),
        (f"{EVENTS}?k=5&categories=shoes", GOOD, ["categories", "not permitted"]),
        (f"{EVENTS}?k=5&explain=true", GOOD, ["explain", "corgi"]),
        (f"{EVENTS}?k=5&exclude=%ff", GOOD, ["query", "UTF-8"]),
        ("/sessions//events", GOOD, ["session_id", "at least 1"]),
        ("/sessions/%ff/events", GOOD, ["session_id", "unicode"]),
        (f"/sessions/{'s' * 257}/events", GOOD, ["session_id", "256"]),
        (EVENTS, [GOOD, {"item_id": ""}], ['1,"item_id"', "at least 1"]),
        (EVENTS, [GOOD, {"item_id": "x" * 257}], ["item_id", "256"]),
        (EVENTS, {"item_id": 1.10}, ["item_id", "string"]),
        (EVENTS, {"item_id": True}, ["item_id", "string"]),
        (EVENTS, {"item": "a"}, ["item_id", "required"]),
        (EVENTS, GOOD | {"type": "t" * 65}, ["type", "64"]),
        (EVENTS, GOOD | {"timestamp": 0}, ["timestamp", "7 days"]),
        (EVENTS, GOOD | {"timestamp": time.time() + 2 * 86400}, ["timestamp", "24 hours"]),
        (EVENTS, GOOD | {"timestamp": "0001-01-01T00:00:00+23:00"}, ["timestamp", "7 days"]),
        (EVENTS, GOOD | {"timestamp": time.time() - 8 * 86400}, ["timestamp", "7 days"]),
        (EVENTS, [GOOD, {"item_id": "undefined"}], ['1,"item_id"', "'undefined'", "missing value"]),
        (EVENTS, {"item_id": "[object Object]"}, ["item_id", "missing value"]),
        *((EVENTS, {"item_id": sent}, ["item_id", "missing value"]) for sent in MISTAKES),
        (EVENTS, GOOD | {"event_id": "NaN"}, ["event_id", "missing value"]),
        ("/sessions/null/events", GOOD, ["session_id", "missing value"]),
        ("/sessions/%5Bobject%20Object%5D/events", GOOD, ["session_id", "missing value"]),
        ("/recommendations", {"items": ["a", "undefined"]}, ['"items",1', "missing value"]),
        (EVENTS, [], ["body", "at least 1"]),
        (EVENTS, [GOOD] * 501, ["body", "500"]),
        (EVENTS, b'{"item_id": "a"', ["body", "Invalid JSON"]),
        (EVENTS, b'{"item_id": "\\ud800"}', ["body", "Invalid JSON"]),
        (EVENTS, b"[" * 100_000, ["body", "Invalid JSON"]),
        (EVENTS, dict.fromkeys(map(str, range(80_000)), 0), ["body", "25000 values"]),
        (EVENTS, [[]] * 200_000, ["body", "25000 values"]),
        (EVENTS, dict.fromkeys(map(str, range(20_000)), 0), ["body", "64 fields"]),
        (f"{EVENTS}?{'&'.join(map(str, range(5000)))}", GOOD, ["query", "64 fields"]),
        (f"{EVENTS}?{'k&' * 30_000}", GOOD, ["query", "8000 parameters"]),
        ("/recommendations", dict.fromkeys(map(str, range(20_000)), 0), ["body", "64 fields"]),
        ("/recommendations", {"items": [], "candidates": [None] * 10_000}, ['"candidates",0']),
        ("/recommendations", {"items": ["a"] * 1001}, ["items", "1000"]),
        ("/recommendations", {"items": [], "k": True}, ['"k"', "integer"]),
        ("/recommendations", {"items": [], "candidates": ["a"] * 10_001}, ["candidates", "10000"]),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_input_is_named_with_its_limit_and_stores_nothing(server, redis, path, body, words):
    before = redis.client.info("persistence")["rdb_changes_since_last_save"]

    reply = server.http.post(path, content=body if isinstance(body, bytes) else json.dumps(body))

    assert reply.status_code == 422
    assert all(word in reply.text for word in words), reply.text
    assert len(reply.text) < 500
    assert redis.client.info("persistence")["rdb_changes_since_last_save"] == before


def test_a_placeholder_gets_no_list_but_can_be_removed_and_may_be_part_of_an_id(server, session_id):
    assert server.http.get("/sessions/undefined/recommendations").status_code == 422
    assert server.http.get("/items/undefined/similar").status_code == 422

    assert server.http.delete("/sessions/undefined").status_code == 204
    server.set_available(False, "undefined")
    server.click(session_id, "nullable", "banana", "NA", "none")
    assert server.history(session_id) == ["nullable", "banana", "NA", "none"]


def test_the_largest_valid_request_is_served_whatever_its_ids_hold(server, items):
    odd = ['\\",[{,' * 3 + "\\"]
    body = {"items": odd * 1000, "exclude": odd * 10_000, "category": []}

    reply = server.http.post("/recommendations", json=body | {"candidates": items[:1] * 10_000})

    assert [item["item_id"] for item in reply.json()["items"]] == items[:1]


def test_an_oversized_body_is_refused_with_or_without_a_length(server):
    body = json.dumps(GOOD).encode() + b" " * 2**20

    for content in (body, iter([body])):
        reply = server.http.post(EVENTS, content=content)
        assert (reply.status_code, "1048576" in reply.text) == (413, True)
    assert server.history("bad-input") == []


def test_a_wrong_method_or_path_is_told_apart(server):
    assert server.http.get(EVENTS).headers["allow"] == "POST"
    assert server.http.get("/sessions/a/b/c").status_code == 404

"""Each rule against a plain loop over the scores of every item."""

import math
import operator
import time
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from model_store.changes import Change
from nextclick import Event, Query, Recommender
from nextclick.catalogue import Catalogue
from nextclick.options import QueryError
from tests.feeds import feed_of

IDS = [f"sku-{n}" for n in range(1, 481)]
ITEMS = {
    item_id: {
        "title": f"kind{n // 6} thing{n // 6} shape{n // 6} colour{n % 6}",
        "group": f"group-{n // 3}",
        "categories": [f"aisle-{n % 2}", f"shelf-{n % 5}"],
        "available": n % 11 > 0,
    }
    | ({"brand": f"brand-{n % 4}", "price": n % 30} if n % 7 else {})
    for n, item_id in enumerate(IDS, 1)
}
LIVE = {"sku-2": {"price": 99, "brand": "new"}, "sku-5": {"categories": ["aisle-0", "sale"]}}
SERVED = {item_id: ITEMS[item_id] | LIVE.get(item_id, {}) for item_id in IDS}
UNRULED = {"k": 500, "max_per": {"group": None}}
MINUTE = 60_000_000
quick = settings(max_examples=40, derandomize=True, deadline=None)
sessions = st.lists(st.sampled_from(IDS[:24]), max_size=3)


@pytest.fixture(scope="module")
def engine(trained_store):
    catalogue = Catalogue(feed_of(ITEMS))
    catalogue.changes.apply(
        Change("item", item, name, value) for item in LIVE for name, value in LIVE[item].items()
    )
    return Recommender.load(trained_store, catalogue=catalogue)


def meets(item, conditions, latest=None):
    def values(of, name):
        found = SERVED[of].get(name.replace("category", "categories"))
        return set(found) if isinstance(found, list) else {found} - {None}

    for name, tests in conditions.items():
        for test, wanted in tests.items():
            if test == "same":
                theirs = values(latest, name) if latest else set()
                holds = not theirs or bool(values(item, name) & theirs) == wanted
            elif test in ("lt", "lte", "gt", "gte"):
                compare = getattr(operator, test.replace("te", "e"))
                holds = any(compare(value, wanted) for value in values(item, name))
            elif test == "all":
                holds = set(wanted) <= values(item, name)
            else:
                shared = values(item, name) & (set(wanted) if test.endswith("in") else {wanted})
                holds = bool(shared) == (test in ("eq", "in"))
            if not holds:
                return False
    return True


def conditions_on(values, orders=False):
    tests = {"eq": values, "ne": values, "same": st.booleans()}
    tests |= dict.fromkeys(["in", "not_in", "all"], st.lists(values, max_size=2))
    tests |= dict.fromkeys(["lt", "lte", "gt", "gte"], values) if orders else {}
    return st.sampled_from(list(tests)).flatmap(lambda it: st.fixed_dictionaries({it: tests[it]}))


filters = st.fixed_dictionaries(
    {},
    optional={
        "price": conditions_on(st.sampled_from([0, 12, 99]), orders=True),
        "brand": conditions_on(st.sampled_from(["brand-1", "brand-2", "new", "none"])),
        "category": conditions_on(st.sampled_from(["aisle-0", "shelf-1", "sale"])),
    },
)


@settings(quick, max_examples=150)
@given(sessions, filters, st.sampled_from([5, 500]))
def test_a_filter_leaves_the_items_that_meet_it(engine, clicks, conditions, k):
    everything = engine.recommend(clicks, **UNRULED).item_ids
    expected = [it for it in everything if meets(it, conditions, clicks[-1] if clicks else None)]
    found = engine.recommend(clicks, **UNRULED | {"k": k}, filter=conditions).item_ids
    assert len(found) == min(k, len(expected))
    assert set(found) <= set(expected)


@quick
@given(sessions, filters, st.sampled_from([0.01, 3, 1e6]))
def test_a_boost_multiplies_the_odds_of_the_items_that_match(engine, clicks, conditions, by):
    plain = engine.recommend(clicks, **UNRULED)
    expected = {
        item: (score + math.log(by) if clicks else score * by)
        if meets(item, conditions, clicks[-1] if clicks else None)
        else score
        for item, score in plain
    }
    found = engine.recommend(clicks, **UNRULED, boost=[{"filter": conditions, "by": by}])
    assert dict(found) == pytest.approx(expected, rel=1e-4, abs=1e-3 if clicks else 0)
    assert found.scores == sorted(found.scores, reverse=True)


@pytest.mark.parametrize("clicks", [["sku-1"], []])
def test_a_boost_reaches_items_that_would_not_be_candidates(engine, clicks):
    last = engine.recommend(clicks, **UNRULED).item_ids[-1]
    boost = {"filter": {"title": ITEMS[last]["title"]}, "by": 1e9}
    assert engine.recommend(clicks, k=1, boost=[boost]).item_ids == [last]
    assert engine.recommend(clicks, k=1, boost=[boost | {"until": "2020-01-01"}]).item_ids != [last]


@quick
@given(
    sessions, st.dictionaries(st.sampled_from(["brand", "price", "category"]), st.integers(1, 3))
)
def test_max_per_keeps_the_best_of_each_value(engine, clicks, most):
    expected, counts = [], Counter()
    for item in engine.recommend(clicks, **UNRULED).item_ids:
        held = [("group", SERVED[item]["group"])]
        held += [(name, SERVED[item][name]) for name in most.keys() & SERVED[item].keys()]
        held += [("category", it) for it in SERVED[item]["categories"] if "category" in most]
        if all(counts[key] < most.get(key[0], 1) for key in held):
            expected.append(item)
            counts.update(held)
    assert engine.recommend(clicks, k=500, max_per=most).item_ids == expected
    assert len(engine.recommend(clicks, k=60, max_per=most)) == min(60, len(expected))


@quick
@given(sessions, st.dictionaries(st.integers(1, 12), st.sampled_from([*IDS[8:14], "unknown"])))
def test_a_pin_takes_its_position_if_it_may_be_listed(engine, clicks, pins):
    asked = UNRULED | {"k": 10, "filter": {"price": {"ne": 10}}}
    listable = engine.recommend(clicks, **asked | {"k": 500}).item_ids
    first_pin = {item: position for position, item in reversed(pins.items()) if item in listable}
    expected = [
        it for it in engine.recommend(clicks, **asked | {"k": 30}).item_ids if it not in first_pin
    ]
    for item, position in sorted(first_pin.items(), key=lambda pair: pair[1]):
        expected.insert(position - 1, item)
    given = [{"item_id": item, "position": position} for position, item in pins.items()]
    assert engine.recommend(clicks, **asked, pin=given).item_ids == expected[:10]


@pytest.mark.parametrize("diversity", [0.1, 0.5, 1])
def test_diversity_charges_an_item_for_each_look_alike_above_it(engine, diversity):
    asked = UNRULED | {"candidates": IDS[:40]}
    left, expected = dict(engine.recommend(["sku-1"], **asked)), []

    def worth(item):
        alike = [
            it
            for it in ["sku-1", *expected]
            if ITEMS[it]["title"][:-1] == ITEMS[item]["title"][:-1]
        ]
        return (1 - min(diversity, 0.999)) * left[item] - 6 * diversity * len(alike)

    while left:
        expected.append(max(left, key=worth))
        del left[expected[-1]]
    assert engine.recommend(["sku-1"], **asked, diversity=diversity).item_ids[:6] == expected[:6]


@pytest.mark.parametrize(
    "options",
    [
        {"max_per": {"group": None}},
        {"category": "aisle-0", "pin": [{"item_id": "sku-400", "position": 45}]},
        {"placement": "product", "boost": [{"filter": {"brand": "brand-1"}, "by": 3}]},
        {"placement": "home", "diversity": 1},
        {"placement": "cart"},
    ],
)
def test_pages_neither_repeat_nor_skip_though_the_visitor_clicks_on(engine, options):
    now = int(time.time() * 1e6)
    events = [Event("sku-1", None, now - MINUTE), Event("sku-200", None, now - MINUTE + 1)]
    pages = [engine.recommend(events, k=20, **options)]
    while len(pages[-1]) == 20:
        events.append(Event(pages[-1].item_ids[0], None, now + len(pages)))
        later = {"offset": 20 * len(pages), "as_of": pages[0].as_of}
        pages.append(engine.recommend(events, k=20, **options, **later))
    listed = [item for page in pages for item in page.item_ids]
    assert len(listed) == len(set(listed)) == len(engine.recommend(events[:2], k=500, **options))


def test_what_is_bought_or_in_the_cart_is_listed_in_no_variant(engine):
    def groups(*events, **options):
        found = engine.recommend([*events, "sku-30"], k=500, **options)
        return {ITEMS[item]["group"] for item in found.item_ids} & {"group-1"}

    assert groups(Event("sku-3", "view_item"))
    assert not groups(Event("sku-3", "add_to_cart"))
    assert not groups(Event("sku-3", "Order Completed"))
    assert groups(Event("sku-3", "addtocart"), Event("sku-3", "remove_from_cart"))
    assert groups(Event("sku-3", "purchase"), Event("sku-3", "refund"))
    assert groups(Event("sku-3", "cart"), Event("sku-3", "purchase"), exclude_purchased=False)


def test_taking_an_item_out_of_the_cart_is_no_sign_of_interest(engine):
    assert engine.recommend(["sku-1", Event("sku-300", "remove_from_cart")]) == engine.recommend(
        ["sku-1"]
    )


def test_a_removal_takes_back_the_interest_of_the_cart_event(engine):
    undone = [Event("sku-300", "add_to_cart"), Event("sku-300", "remove_from_cart")]
    assert engine.recommend(["sku-1", *undone]) == engine.recommend(["sku-1"])


@pytest.mark.parametrize("minutes", [29, 31])
def test_a_later_page_finds_the_visit_as_the_first_did(engine, monkeypatch, minutes):
    now = time.time()
    clicks = [Event("sku-100", None, int(now * 1e6) - minutes * MINUTE)]
    first = engine.recommend(clicks)
    monkeypatch.setattr("nextclick.visitor.time", lambda: now + 120)
    assert engine.recommend(clicks, as_of=first.as_of) == first


def test_python_may_filter_by_tuples_and_numpy_numbers(engine):
    plain = {"brand": {"in": ["brand-1"]}, "price": {"lt": 20}}
    given = {"brand": {"in": ("brand-1",)}, "price": {"lt": np.float32(20)}}
    assert engine.recommend(["sku-1"], filter=given) == engine.recommend(["sku-1"], filter=plain)


def test_a_cart_gets_partners_of_all_its_items_in_any_order(engine):
    cart = ["sku-1", "sku-100", "sku-200", "sku-300"]
    found = engine.recommend(cart, k=10, placement="cart")
    assert found == engine.recommend(cart[::-1], k=10, placement="cart")
    for item in cart:
        [partner] = engine.recommend([item], k=1, placement="cart").item_ids
        assert partner in found.item_ids[:6]
    assert not {ITEMS[it]["group"] for it in cart} & {ITEMS[it]["group"] for it in found.item_ids}


def collections(item_ids):
    """The simulated shop's visitors browse collections of twelve."""
    return {IDS.index(item) // 12 for item in item_ids}


def test_the_home_page_spans_the_visitors_interests(engine):
    clicks = ["sku-100", "sku-101", "sku-200", "sku-201", "sku-1", "sku-2"]
    found = engine.recommend(clicks, k=8, placement="home").item_ids
    assert collections(clicks) <= collections(found)
    assert not set(clicks) & set(found)


def test_a_category_page_gets_every_candidate_back(engine):
    candidates = ["nobody", "sku-11", *(it for it in IDS[:40] if it != "sku-11"), "sku-1"]
    found = engine.recommend(
        [Event("sku-2", "purchase"), "sku-1"], placement="category", candidates=candidates
    )
    assert sorted(found.item_ids) == sorted(set(candidates))
    assert found.item_ids[-4:] == ["nobody", "sku-11", "sku-22", "sku-33"]
    assert found.unknown_items == ["nobody"]


def test_earlier_visits_count_alone_at_first_and_then_less(engine):
    yesterday = int(time.time() * 1e6) - 1440 * MINUTE
    earlier = [Event(item, None, yesterday) for item in ("sku-100", "sku-104", "sku-107")]
    assert set(engine.recommend(earlier, k=3).item_ids) == {"sku-100", "sku-104", "sku-107"}
    assert (
        "sku-107" not in engine.recommend([*earlier, "sku-1"], k=10, placement="product").item_ids
    )
    found = engine.recommend([*earlier, Event("sku-1", None, int(time.time() * 1e6))]).item_ids
    assert collections(found[:3]) == collections(["sku-1"])
    assert "sku-107" in found


def test_an_id_that_only_this_visitor_has_sent_is_listed_to_them_on_their_return(engine):
    earlier = [Event("unheard-of", None, 1)]
    assert engine.recommend(earlier, k=3).item_ids[0] == "unheard-of"
    assert "unheard-of" not in engine.recommend(earlier, category="aisle-0").item_ids


def test_rules_hold_when_the_model_cannot_be_used(engine):
    asked = {"filter": {"brand": "brand-1"}, "pin": [{"item_id": "sku-9", "position": 2}]}
    found = engine.popular(Query([Event("sku-1", "purchase")], **asked, fields="brand"))
    assert (found.source, found.item_ids[1], "sku-1" in found.item_ids) == (
        "popular",
        "sku-9",
        False,
    )
    assert found.attributes == [{"brand": "brand-1"}] * 20


def test_explain_names_origins_and_rules(engine):
    boost, pin = {"filter": {"brand": "brand-1"}, "by": 9}, {"item_id": "sku-400", "position": 1}
    found = engine.recommend(["sku-1"], boost=[boost], pin=[pin], explain=True)
    assert "pin at 1" in found.explanations[0]["rules"]
    for item, why in list(zip(found.item_ids, found.explanations, strict=True))[1:]:
        assert why["origin"] == "model"
        assert ("boost 1, by 9" in why["rules"]) == (SERVED[item].get("brand") == "brand-1")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"filter": {"colour": "red"}}, "'colour'"),
        ({"filter": {"price": {"under": 3}}}, "'under' is not one of"),
        ({"filter": {"price": True}}, "price: must be a number"),
        ({"filter": {"brand": {"lt": "b"}}}, "lt needs a number"),
        ({"filter": {"brand": {"in": "b"}}}, "takes a list"),
        ({"boost": [{"filter": {}, "by": 0}]}, "boost.0.by"),
        ({"max_per": {"maker": 1}}, "'maker'"),
        ({"fields": "title,cost"}, "'cost'"),
        ({"placement": "footer"}, "'footer'"),
    ],
)
def test_a_wrong_option_is_named(engine, options, words):
    with pytest.raises(QueryError, match=words):
        engine.recommend(["sku-1"], **options)

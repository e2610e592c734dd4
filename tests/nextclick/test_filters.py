"""Every filter, on a catalogue large enough to be searched through an index."""

import importlib
import shutil
from copy import copy

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from model_store import ModelStore
from model_store.feed import Feed, Product
from model_store.tables import Tables
from nextclick import Query, Recommender, filters
from nextclick.catalogue import Catalogue
from nextclick.catalogue.conditions import Condition
from nextclick.options import QueryError
from nextclick.own_process import in_own_process
from nextclick.rank_metrics import overlap
from tests.nextclick.without_torch import best_items_found, lists_without_torch
from training.export import draft
from training.sessions.numbering import number_items, renumber
from training.sessions.simulator import simulate
from training.tables.item_tables import ItemTables
from training.tables.vectors import ItemEmbeddings

ITEMS = 9000
IDS = [f"sku-{n}" for n in range(1, ITEMS + 1)]
EVERY = {"half": 2, "tenth": 10, "hundredth": 100, "thousandth": 1000}
SOLD_OUT = set(IDS[6::7])
FEED = Feed.of_products(
    Product(item, "", "", tuple(c for c in EVERY if n % EVERY[c] == 0), item not in SOLD_OUT)
    for n, item in enumerate(IDS)
)


@pytest.fixture(scope="module", autouse=True)
def children_import_the_tests(pytestconfig):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(pytestconfig.rootpath))
        yield


@pytest.fixture(scope="module")
def large(trained_store, tmp_path_factory):
    """The small shop's graphs over a larger catalogue, which needs no new export."""
    random, small = np.random.default_rng(0), ModelStore(trained_store).open()
    log = renumber(simulate(ITEMS, 6000)[0], number_items(IDS))
    weights = random.normal(size=(300, 128))[np.arange(ITEMS + 1) // 36]
    weights += random.normal(size=weights.shape)
    learnt = ItemEmbeddings(
        weights.astype(np.float16), np.sign(np.arange(ITEMS + 1, dtype=np.int32))
    )
    tables = ItemTables.counted(log, learnt, Tables()).tables()
    graphs = {path.name: path.read_bytes() for path in small.path.glob("*.onnx")}
    folder = tmp_path_factory.mktemp("large")
    yield with_catalogue(
        draft.write_draft(folder, small.manifest, tables, graphs, draft.sample_queries(log))
    )
    shutil.rmtree(folder)


def with_catalogue(engine):
    engine.use_catalogue(Catalogue(FEED))
    return engine


def qualifying(query, sold_out):
    clicks, options = [event.item_id for event in query.events], query.options
    seen = {"none": [], "last": clicks[-1:], "all": clicks}[options.exclude_seen]
    steps = (
        [EVERY[name] for name in options.categories if name in EVERY] if options.categories else [1]
    )
    items = {item for step in steps for item in IDS[::step]}
    if options.candidates is not None:
        items &= set(options.candidates)
    return items - sold_out - set(seen) - set(options.exclude)


some_ids = st.lists(st.sampled_from([*IDS[:60], *IDS[::500], "unknown"]), max_size=45)
queries = st.builds(
    Query,
    clicks=some_ids | some_ids.map(lambda ids: [*ids, ""]),
    k=st.sampled_from([1, 20, 60, 500]),
    exclude_seen=st.sampled_from(["none", "last", "all"]),
    exclude=some_ids,
    categories=st.lists(st.sampled_from([*EVERY, "unknown"]), max_size=2),
    candidates=st.none() | some_ids,
)


@settings(max_examples=120, derandomize=True, deadline=None)
@given(
    st.lists(queries, min_size=1, max_size=4),
    st.dictionaries(st.sampled_from(IDS[:30]), st.booleans()),
)
def test_if_k_items_qualify_k_come_back_and_no_others(large, batch, stock):
    engine = large
    if 0 < len(stock) < 3:
        engine = with_catalogue(copy(large))
        engine.set_availability(stock)
    changed = stock if engine is not large else {}
    sold_out = (SOLD_OUT | set(changed)) - {item for item in changed if changed[item]}
    for query, found in zip(batch, engine.recommend_batch(batch), strict=True):
        allowed = qualifying(query, sold_out)
        assert set(found.item_ids) <= allowed
        assert len(set(found.item_ids)) == len(found) == min(query.options.k, len(allowed))
        assert found.scores == sorted(found.scores, reverse=True)


@pytest.mark.parametrize("categories", [[], ["half"], ["tenth"], ["thousandth"]])
def test_the_index_agrees_with_exact_search(large, categories):
    batch = [Query(IDS[n : n + 3], categories=categories) for n in range(0, ITEMS, 90)]
    assert agreement(large, batch) > 0.97
    assert large.manifest.index.recall > 0.99


def searching(large, **tuned):
    manifest = large.manifest.model_copy(
        update={"index": large.manifest.index.model_copy(update=tuned)}
    )
    return with_catalogue(Recommender(large.folder, manifest))


def agreement(engine, batch):
    exact = with_catalogue(Recommender(engine.folder, engine.manifest, exact=True)).recommend_batch(
        batch
    )
    pairs = zip(engine.recommend_batch(batch), exact, strict=True)
    return np.mean([overlap(mine.item_ids, theirs.item_ids) for mine, theirs in pairs])


def test_a_walk_finds_the_best_item_by_its_neighbour_when_the_clusters_miss_it(large):
    without_walk, with_walk = in_own_process(best_items_found, large.folder, large.manifest)
    assert without_walk.mean() < 0.6
    assert with_walk.all()


def test_a_child_process_finds_what_a_server_finds(large):
    importlib.import_module("torch")  # With it loaded, the index is searched in a child process.
    batch = [
        Query(IDS[n : n + 3], categories=categories)
        for n in range(0, ITEMS, 400)
        for categories in ([], ["half"], ["half", str(n)], ["tenth"])
    ]
    served = in_own_process(lists_without_torch, large.folder, large.manifest, FEED, batch)
    assert large.recommend_batch(batch) == served
    assert large.recommend_batch(batch) == served


@pytest.mark.parametrize("probes", [4, 180], ids=["walk", "scan"])
def test_a_walk_and_a_scan_keep_to_the_filter(large, probes):
    batch = [Query(IDS[n : n + 3], categories=["half"]) for n in range(0, ITEMS, 90)]
    allowed = qualifying(Query([], categories=["half"]), SOLD_OUT)
    for found in searching(large, probes=probes, walks=True).recommend_batch(batch):
        assert len(set(found.item_ids) & allowed) == 20


def test_the_sets_kept_for_later_are_bounded_by_their_members(large, monkeypatch):
    monkeypatch.setattr(filters, "CACHED_MEMBERS", 0)
    fresh = with_catalogue(copy(large)).resolver.filters
    asked = [(Condition("categories", "in", ("half", str(n))),) for n in range(8)]
    resolved = [fresh.eligible(query) for query in asked]
    assert fresh.eligible(asked[-2]) is resolved[-2]
    assert fresh.eligible(asked[0]) is not resolved[0]


def test_replaying_the_past_ignores_stock_and_leaves_it_in_force(large):
    asked = {"clicks": IDS[:2], "candidates": IDS[5:8]}
    assert set(large.for_replay().recommend(**asked).item_ids) == set(IDS[5:8])
    assert set(large.recommend(**asked).item_ids) == {IDS[5], IDS[7]}


def test_similar_items_leave_out_the_item_itself(large):
    found = large.similar(IDS[40], k=5)
    assert (len(found), found.source) == (5, "model")
    assert IDS[40] not in found.item_ids


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"k": 0}, "k: .* 1"),
        ({"exclude_seen": "yes"}, "exclude_seen: .*'none', 'last'"),
        ({"exclude": "sku-1"}, "exclude: .* list"),
    ],
)
def test_a_wrong_argument_is_named(large, arguments, words):
    with pytest.raises(QueryError, match=words):
        large.recommend(IDS[:1], **arguments)

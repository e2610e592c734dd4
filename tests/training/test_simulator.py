from itertools import pairwise

import duckdb
import numpy as np
import pytest

from training.logs import LogError, read_catalogue, read_log
from training.logs.synthetic import write_shop
from training.sessions.simulator import simulate


@pytest.fixture(scope="module")
def shop():
    return simulate(n_items=1200, n_sessions=3000, seed=1)


def test_a_seed_decides_the_shop():
    first, again, other = (simulate(50, 100, seed) for seed in (1, 1, 2))
    assert list(first[0]) == list(again[0])
    assert first[1] == again[1]
    assert list(first[0]) != list(other[0])


def test_sessions_come_in_the_order_of_their_last_click(shop):
    log, _ = shop
    assert (np.diff(log.times[log.offsets[1:] - 1]) >= 0).all()
    assert (np.diff(log.times)[np.diff(log.session_of_click) == 0] > 0).all()


def test_popularity_is_skewed_and_visitors_come_back(shop):
    log, _ = shop
    counts = np.sort(np.bincount(log.clicks))[::-1]
    assert counts[: len(counts) // 10].sum() > 0.3 * counts.sum()
    revisits = sum(len(session) - len(set(session)) for session in log)
    assert 0.1 < revisits / log.example_count < 0.6


def test_five_clicks_an_item_reach_nearly_every_item():
    log, products = simulate(n_items=20_000, n_sessions=20_000)
    assert len(log.item_ids) > 0.97 * len(products)


def test_similar_titles_are_clicked_together(shop):
    log, products = shop
    words = {product.item_id: set(product.title.split()) for product in products}

    def overlap(pairs):
        return np.mean([len(words[a] & words[b]) for a, b in pairs if a != b])

    followed = [pair for session in log for pair in pairwise(session)]
    assert overlap(followed) > 5 * overlap(np.random.default_rng(0).choice(list(words), (2000, 2)))


def test_titles_differ_in_a_shop_that_outgrows_its_brands():
    _, products = simulate(n_items=10_000, n_sessions=1)
    assert len({product.title for product in products}) == len(products)


def test_the_files_read_back_as_the_same_shop_and_as_synthetic(shop, tmp_path):
    log, products = shop
    _, items = write_shop(tmp_path, log, products)
    read = read_log([tmp_path])
    assert read.item_ids == log.item_ids
    np.testing.assert_array_equal(read.clicks, log.clicks)
    np.testing.assert_array_equal(read.offsets, log.offsets)
    np.testing.assert_allclose(read.times, log.times, rtol=0, atol=1e-3)
    assert read.reading["synthetic"]
    assert read_catalogue(items) == products


def test_only_a_simulation_is_overwritten(tmp_path):
    shop = simulate(5, 5)
    write_shop(tmp_path, *shop)
    events, _ = write_shop(tmp_path, *shop)
    duckdb.execute("COPY (SELECT 1 AS session_id, 2 AS item_id) TO ?", [str(events)])
    with pytest.raises(LogError, match="is not synthetic"):
        write_shop(tmp_path, *shop)
    assert list(read_log([events])) == [["2"]]

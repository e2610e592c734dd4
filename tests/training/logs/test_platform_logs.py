"""Click logs as the platforms export them, read with no flags."""

import pytest

from training.logs import LogError, LogOptions, read_log
from training.logs.read_report import describe_log


@pytest.fixture
def export(exports):
    def export(name, **options):
        log = read_log([exports / name], LogOptions(**options))
        assert log.reading["rejected"] == 0
        return log

    return export


def test_shopifys_orders_are_purchases(export):
    log = export("shopify_orders.csv")
    assert (len(log), next(iter(log))) == (4, ["TH-0", "TH-1", "TH-2"])
    assert log.reading["event_types"] == {"purchase": 12}
    assert list(log.orders) == list(log)
    assert log.event_types is None  # or the service would skip every view


def test_h_and_m(export):
    log = export("hm_transactions.csv")
    assert len(log) == len(log.orders) == 6


def test_snowplow(export):
    assert list(export("snowplow_product_interactions.csv")) == [
        [f"P{first + step}" for step in range(3)] for first in range(4)
    ]


@pytest.mark.parametrize(
    "file", ["ga4_ecommerce_only.jsonl", "ga4_events.jsonl", "ga4_events.parquet"]
)
def test_ga4s_impressions_and_page_views_are_no_clicks(export, file):
    log = export(file)
    assert (len(log), len(log.clicks), next(iter(log))) == (3, 9, ["G3", "G1", "G1"])
    assert log.event_types == ["add_to_cart", "view_item"]
    assert log.reading["files"][0]["columns"]["session"] == "ga_session_id"


def test_impressions_count_if_they_are_asked_for(export, read):
    assert len(export("ga4_events.jsonl", event_types=["view_item_list"]).clicks) == 24
    with pytest.raises(LogError, match="more than an impression"):
        read("session,item,event\ns,a,impression\n")


def test_ga4s_session_ids_belong_to_one_visitor(export):
    assert export("ga4_flat.csv").lengths.tolist() == [4, 4, 4]


def test_a_product_view_without_a_product_is_still_a_fault(read):
    header = "user_pseudo_id,ga_session_id,event_name,item_id\n"
    log = read(f"{header}v,1,view_item,a\nv,1,view_item,(not set)\nv,1,scroll,\n")
    assert (log.reading["rejected"], log.reading["about_no_item"]) == (1, 1)


def test_segments_views_and_orders(export):
    log = export("segment_tracks.jsonl")
    assert log.reading["event_types"] == {"Product Viewed": 9, "Order Completed": 6}
    assert next(iter(log)) == ["S0", "S1", "S2", "S0", "S1"]
    assert (len(log.orders), next(iter(log.orders))) == (3, ["S0", "S1"])
    assert len(log) == 3


@pytest.mark.parametrize(
    "named", [{}, {"session_column": "session_id_hash", "item_column": "product_sku_hash"}]
)
def test_coveo(export, named):
    assert next(iter(export("coveo_browsing.csv", **named))) == [
        "cd01",
        "cd03",
    ]  # cd05 is a removal


def test_a_time_column_that_was_not_recognised_is_pointed_out(read):
    log = read("session,item,logged_time_utc\ns,a,1710406800\n")
    assert "logged_time_utc" in dict(describe_log(log.reading))["Not used"]


def test_a_session_in_a_cell_is_refused(export):
    with pytest.raises(LogError, match="a whole session in each cell"):
        export("amazon_m2_sessions.csv")

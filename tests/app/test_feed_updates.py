"""A second file, of stock or of prices, over a catalogue that the shop has loaded."""

import pytest

from model_store import ModelStore
from nextclick.catalogue import Catalogue

SHOP = """sku,title,category,price,cost,stock
a,Mug,Kitchen,8,3,5
b,Rug,Hall,20,9,0
c,Pot,Yard,4,1,2
"""
VARIANTS = "id,item_group_id,stock\na-red,a,1\na-blue,a,1\nb-red,b,1\nc-red,c,1\n"


@pytest.fixture
def load(nextclick, tmp_path):
    def load(text, *flags, status=0):
        (tmp_path / "feed.csv").write_text(text)
        return nextclick("catalogue", "load", "feed.csv", "--json", *flags, status=status)

    return load


@pytest.fixture
def item(tmp_path):
    return lambda item_id: Catalogue.open(ModelStore(tmp_path / "models")).as_served(item_id)


def test_a_whole_file_changes_only_the_columns_that_it_has(load, item):
    load(SHOP)
    load("sku,Price (EUR),title\na,9,\nb,20,\nc,4,\n")
    assert (item("a")["price"], item("a")["categories"], item("a")["title"]) == (9, ["Kitchen"], "")
    assert not item("b")["available"]
    load("sku,Qty On Hand\na,0\nb,4\nc,1\n")
    assert (item("a")["available"], item("b")["available"], item("a")["price"]) == (False, True, 9)


def test_one_cell_of_a_partial_file_changes_no_other_item(load, item):
    load(SHOP)
    load("sku,cost\na,\n", "--partial")
    assert "cost" in load("sku,cost\na,tbc\n", "--partial", status=3).json["objection"]
    load("sku,sale_price\nb,\n", "--partial", status=1)
    assert ("cost" in item("a"), item("b")["cost"], item("b")["price"]) == (False, 9, 20)


def test_a_new_price_does_not_relist_a_withdrawn_item(load, item):
    load(SHOP)
    load(SHOP.replace("c,Pot,Yard,4,1,2\n", ""))
    load("sku,price\nc,5\nghost,5\n", "--partial")
    assert item("c")["withdrawn"] == item("ghost")["withdrawn"] is True


def test_a_new_price_ends_a_sale_and_a_digit_can_be_a_flag(load, item):
    load("sku,price,sale_price,featured\na,10,8,yes\nb,10,8,no\n")
    load("sku,price,featured\na,20,0\n", "--partial")
    assert (item("a")["price"], item("a")["featured"], item("b")["regular_price"]) == (
        20,
        False,
        10,
    )
    assert not item("a").keys() & {"regular_price", "sale_price"}


def test_stock_neither_publishes_a_draft_nor_stops_overselling(load, item):
    load(
        "Handle,Variant SKU,Variant Inventory Qty,Variant Inventory Policy,Status\n"
        "a,a1,5,deny,draft\nb,b1,0,continue,active\nc,c1,0,deny,active\n"
    )
    header = "Handle,Option1 Value,SKU,HS Code,COO"
    rows = "a,S,a1,,,Shop,5\nb,S,b1,,,Shop,0\nc,S,c1,,,Shop,2\n"
    load(f"{header},Location,Available\n{rows}", "--partial")
    assert [item(it)["available"] for it in "abc"] == [False, True, True]
    load(f"{header},Shop\nc,S,c1,,,0\n", "--partial", status=1)
    load("sku,available\nb,false\nc,true\n", "--partial")
    assert not item("b")["available"]


def test_a_status_without_the_stock_restocks_nothing(load, item):
    header = "Handle,Variant SKU,Status"
    load(f"{header},Variant Inventory Qty\na,a1,draft,5\nb,b1,active,0\nc,c1,active,1\n")
    load(f"{header}\na,a1,active\nb,b1,active\nc,c1,active\n")
    assert [item(it)["available"] for it in "abc"] == [True, False, True]


def test_one_variant_does_not_speak_for_its_product(load, item):
    load(SHOP)
    load(VARIANTS)
    load("id,item_group_id,title\na-red,a,Cup\n", "--partial")
    assert item("a")["variant_ids"] == ["a-red", "a-blue"]
    for some in "id,stock\na-red,0\n", "id,item_group_id,stock\na-red,a,0\n":
        assert "variant" in load(some, "--partial", status=3).json["objection"]
    load("id,item_group_id,stock\na-blue,a,0\na-red,a,0\n", "--partial")
    assert not item("a")["available"]


def test_magentos_status_outweighs_its_quantity(load, item):
    load("source_code,sku,status,quantity\ndefault,a,0,5\ndefault,b,1,5\n")
    assert (item("a")["available"], item("b")["available"]) == (False, True)

"""What the platforms' real files hold beyond the small samples."""

import json

from training.logs import read_log


def values(items, name):
    return {item_id: item[name] for item_id, item in items.items()}


def test_shopifys_uncategorized_is_no_category(items_in):
    items = items_in("""\
Handle,Title,Body (HTML),Product Category,Type,Variant Price
mug,Mug,C:\\new,Uncategorized,Mugs,5.00
jug,Jug,,Uncategorized,,5.00
""")
    assert values(items, "categories") == {"mug": ["Mugs"], "jug": None}
    assert items["mug"]["description"] == "C:\\new"


def test_numbers_as_pandas_and_spreadsheets_save_them(items_in):
    file = "Handle,Variant Inventory Qty,Variant Price\nmug,2.0,1.25E+01\nmug,3.0,20\n"
    mug = items_in(file)["mug"]
    assert (mug["variant_inventory_qty"], mug["price"]) == (5, 12.5)


def test_shopifys_inventory_has_a_row_for_each_location(items_in):
    file = """\
Handle,Title,Option1 Name,Option1 Value,SKU,Location,Available (not editable)
mug,Mug,Title,Default Title,M,Shop,0
mug,Mug,Title,Default Title,M,Depot,not stocked
jug,Jug,Title,Default Title,J,Shop,0
jug,Jug,Title,Default Title,J,Depot,4
card,Card,Title,Default Title,C,Shop,not stocked
card,Card,Title,Default Title,C,Depot,not stocked
"""
    assert values(items_in(file), "available") == {"mug": False, "jug": True, "card": True}
    assert values(items_in(file, ["M"]), "available") == {"M": False, "J": True, "C": True}


def test_shopifys_order_lines_without_a_sku_are_no_fault(read):
    line = "#{},2024-03-14 09:00:00 -0400,{}\n"
    lines = (line.format(order, sku) for order in range(9) for sku in ("a", "", "b"))
    log = read("Name,Created at,Lineitem sku\n" + "".join(lines))
    assert (len(log.orders), log.reading["about_no_item"]) == (9, 9)


def test_woocommerce_in_british_english(items_in):
    items = items_in("""\
ID,Type,SKU,Name,Published,Visibility in catalogue,Date sale price starts,Date sale price ends,\
In stock?,Sale price,Regular price
1,simple,a,A,1,hidden,,,1,,"12,50"
2,simple,b,B,1,visible,2020-01-01 0:00:00,2020-01-31 23:59:59,backorder,5,10
3,simple,c,C,1,search,2020-01-01 0:00:00,2099-01-31 23:59:59,1,5,10
""")
    assert values(items, "available") == {"a": False, "b": True, "c": True}
    assert values(items, "price") == {"a": 12.5, "b": 10, "c": 5}


def test_woocommerce_after_editing(items_in):
    file = "ID,Type,SKU,Published,Regular price\n1,simple,a,1.0,5\n2,simple,b,-1.0,5\nTotal,,,,10\n"
    assert values(items_in(file), "available") == {"a": None, "b": False}


def test_magentos_stock_counts_where_the_shops_setting_decides(items_in):
    items = items_in("""\
sku,product_online,price,special_price,special_price_from_date,special_price_to_date,is_in_stock,\
manage_stock,use_config_manage_stock
a,1,14.000000,9.000000,1/2/20,1/3/20,0,0,1
b,1,14.000000,9.000000,1/2/20,,0,0,0
""")
    assert values(items, "available") == {"a": False, "b": True}
    assert values(items, "price") == {"a": 14, "b": 9}


def test_a_merchant_feed_in_tabs_quotes_nothing(items_in):
    items = items_in(
        "g:id\tg:title\tg:image_link\tg:price\tshipping(country:price)\n"
        'a\t12" pot\ta.jpg\t1,299.00 USD\tUS:4 USD\n'
        'b\t"Fern" pot\tb.jpg\t9.00 USD\t\n'
        'c\tJug, 8"\tc.jpg\t9.00 USD\t\n'
    )
    assert values(items, "title") == {"a": '12" pot', "b": '"Fern" pot', "c": 'Jug, 8"'}
    assert items["a"]["price"] == 1299


def test_ga4s_purchases_are_orders(write):
    def event(second, name, items, transaction=None):
        return {
            "event_date": "20240314",
            "event_timestamp": (1710406800 + second) * 10**6,
            "event_name": name,
            "event_params": [
                {"key": "page_title", "value": {"string_value": "Mugs", "int_value": None}},
                {"key": "ga_session_id", "value": {"string_value": None, "int_value": 7}},
            ],
            "user_id": None,
            "user_pseudo_id": "1.1",
            "ecommerce": {"transaction_id": transaction or "(not set)"},
            "items": [{"item_id": each, "item_params": [], "quantity": 1} for each in items],
        }

    events = [
        event(0, "first_visit", ""),
        event(1, "view_item", "a"),
        event(2, "remove_from_cart", "c"),
        event(3, "purchase", "ab", "T1"),
        event(4, "purchase", "d", "T2"),
        event(5, "refund", "", "T1"),
    ]
    log = read_log([write("\n".join(map(json.dumps, events)), "events.json")])
    assert (list(log), log.reading["rejected"]) == ([["a", "a", "b", "d"]], 0)
    assert list(log.orders) == [["a", "b"], ["d"]]

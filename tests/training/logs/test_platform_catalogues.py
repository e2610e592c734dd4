"""Catalogues as the platforms export them, read with no flags."""

import gzip

import pytest

from training.logs import CatalogueOptions, LogError, read_feed, read_log


def unavailable(items):
    return [item_id for item_id, item in items.items() if not item["available"]]


def values(items, name):
    return {item_id: item[name] for item_id, item in items.items()}


def test_shopify_by_product(exports, items_in):
    items = items_in(exports / "shopify_products.csv")
    assert list(items) == ["fern-mug", "moss-jug", "reed-bowl", "oak-tray"]
    assert unavailable(items) == ["moss-jug", "reed-bowl"]
    expected = {
        "title": "Fern mug",
        "description": "Fern mug for the table.",
        "brand": "Made Up",
        "image": "fern-mug-1.jpg",
        "price": 12,  # the cheaper variant is sold out
        "size": ["S", "L"],
        "tags": ["clay"],
    }
    assert {name: items["fern-mug"][name] for name in expected} == expected
    assert items["oak-tray"]["variant_inventory_qty"] == 3


def test_shopify_by_variant(exports, items_in):
    items = items_in(exports / "shopify_products.csv", ["FERN-MUG-L", "OAK-TRAY-S"])
    assert (len(items), len(set(values(items, "group").values()))) == (8, 4)
    assert len(unavailable(items)) == 5
    large = items["FERN-MUG-L"]
    assert (large["title"], large["size"], large["tags"]) == ("Fern mug", "L", ["clay"])
    assert (large["image"], large["categories"][-1]) == ("fern-mug-1.jpg", "Home > Kitchen")


NEWER_SHOPIFY = """\
Title,URL handle,Type,Status,SKU,Option1 name,Option1 value,Price,Compare-at price,\
Inventory tracker,Inventory quantity,Continue selling when out of stock,Variant image URL
Card,card,Gifts,Active,'001,Title,Default Title,5.00,,,0,DENY,
Cap,cap,Hats,Active,cap-r,Colour,Red,8.00,10.00,shopify,-2,CONTINUE,
,cap,,,cap-b,,Blue,10.00,,shopify,0,DENY,blue.jpg
,cap,,,,,Green,10.00,,shopify,3,DENY,
Old,old,Hats,Archived,old,Title,Default Title,1.00,,shopify,9,DENY,
"""


def test_shopifys_newer_names_and_stock_that_is_not_counted(items_in):
    items = items_in(NEWER_SHOPIFY, ["001"])
    assert values(items, "available") == {"001": True, "cap-r": True, "cap-b": False, "old": False}
    assert values(items, "regular_price") == {"001": 5, "cap-r": 10, "cap-b": 10, "old": 1}
    blue = items["cap-b"]
    assert (blue["colour"], blue["image"], blue["categories"]) == ("Blue", "blue.jpg", ["Hats"])
    assert values(items_in(NEWER_SHOPIFY), "price") == {"card": 5, "cap": 8, "old": 1}


def test_woocommerce(exports, items_in):
    items = items_in(exports / "woo_products.csv")
    assert unavailable(items) == ["wc-0", "wc-7", "wc-8", "wc-9"]
    assert items["wc-1"]["categories"] == ["Home", "Lamps", "Home > Lamps", "Sale"]


def test_the_id_column_is_the_one_that_covers_the_log(exports):
    known_ids = read_log([exports / "woo_clicks.csv"]).item_ids
    feed, report = read_feed(exports / "woo_products.csv", CatalogueOptions(known_ids=known_ids))
    assert list(feed.item_ids)[1:] == known_ids
    assert (report["ids"]["column"], report["ids"]["covered"]) == ("ID", {"SKU": 0, "ID": 10})
    assert (report["clicked"], report["unlisted"]) == (10, 0)


WOO_VARIATIONS = """\
ID,Type,SKU,Name,Published,In stock?,Sale price,Regular price,Date sale price ends,Categories,\
Images,Parent,Attribute 1 name,Attribute 1 value(s)
11,variation,,Tee - S,1,0,,10,,,,id:10,Size,S
10,variable,,Tee,1,1,,,,"Tops\\, tees, Sale","/a.jpg, /b.jpg",,Size,"S, M"
12,variation,,Tee - M,1,backorder,15,20,,,,id:10,Size,M
20,variable,cap,Cap,'-1,1,,,,Hats,,,,
21,variation,cap-1,Cap - red,1,1,4,"5,50",2020-01-31 23:59:59,,,cap,,
"""


def test_woocommerces_variations(items_in):
    products = items_in(WOO_VARIATIONS, ["10"])
    assert values(products, "available") == {"10": True, "20": False}
    assert values(products, "price") == {"10": 15, "20": 5.5}
    assert (products["10"]["size"], products["10"]["image"]) == (["S", "M"], "/a.jpg")

    variants = items_in(WOO_VARIATIONS, ["12"])
    assert values(variants, "group") == {"11": "10", "12": "10", "21": "20"}
    assert unavailable(variants) == ["11", "21"]
    assert variants["12"]["categories"] == ["Tops, tees", "Sale"]
    assert list(items_in(WOO_VARIATIONS, ["10", "12"])) == ["11", "10", "12", "20", "21"]


@pytest.mark.parametrize("file", ["magento_products.csv", "magento_store_views.csv"])
def test_magento(exports, items_in, file):
    items = items_in(exports / file)
    assert (len(items), items["MG-0"]["title"]) == (10, "Pot 0")
    assert unavailable(items) == ["MG-0", "MG-1", "MG-2", "MG-8", "MG-9"]
    assert items["MG-1"]["categories"] == ["Home", "Mugs", "Home > Mugs", "Sale"]


MAGENTO_CONFIGURABLE = """\
sku,store_view_code,name,visibility,price,special_price,special_price_to_date,qty,is_in_stock,\
additional_attributes,configurable_variations
T-S,,Tee S,Not Visible Individually,20.000000,9,1/2/20,0,0,"size=S,manufacturer=Acme, Inc.",
T-M,,Tee M,Not Visible Individually,22.000000,18,1/2/99,4,1,"size=M,manufacturer=Acme, Inc.",
T,de,Hemd,,,,,,,,
T,,Tee,"Catalog, Search",,,,0,1,,"sku=T-S,size=S|sku=T-M,size=M"
"""


def test_magentos_configurable_products(items_in):
    [product] = items_in(MAGENTO_CONFIGURABLE, ["T"]).values()
    assert (product["title"], product["available"], product["price"]) == ("Tee", True, 18)
    assert (product["size"], product["brand"]) == (["S", "M"], "Acme, Inc.")
    variants = items_in(MAGENTO_CONFIGURABLE, ["T-S"])
    assert values(variants, "available") == {"T-S": False, "T-M": True}
    assert values(variants, "price") == {"T-S": 20, "T-M": 18}
    assert values(variants, "group") == {"T-S": "T", "T-M": "T"}


def test_merchant_center(exports, items_in):
    items = items_in(exports / "merchant_feed.xml")
    assert (list(items), unavailable(items)) == (["F0", "F1", "F2", "F3"], ["F0"])
    first = items_in(exports / "merchant_feed.tsv")["F0"]
    assert first["categories"] == ["Home & Garden", "Kitchen", "Home & Garden > Kitchen"]
    assert (first["price"], first["group"], first["available"]) == (9, "grp0", False)
    groups = items_in(exports / "merchant_feed.tsv", ["grp0"])
    assert (len(groups), unavailable(groups)) == (5, [])


ATOM = """<?xml version="1.0" encoding="{}"?>
<feed xmlns="http://www.w3.org/2005/Atom" xmlns:g="http://base.google.com/ns/1.0">
<title>Shop</title>
<entry><id>tag:1</id><g:id>007</g:id><title>Thé &amp; co</title><link href="https://a.example/7"/>
  <summary><![CDATA[<b>Green</b> tea]]></summary>
  <g:shipping><g:price>4.95 EUR</g:price></g:shipping><g:image_link>/w_9,h_9/a.jpg</g:image_link>
  <g:price>12.00 EUR</g:price><g:sale_price>9.00 EUR</g:sale_price>
  <g:sale_price_effective_date>2020-02-24T13:00-0800/2099-02-28T15:30Z</g:sale_price_effective_date>
  <g:product_type>Tea</g:product_type><g:product_type>Gifts</g:product_type></entry>
<entry><g:id>8</g:id><g:price>5.00 EUR</g:price><g:sale_price>1.00 EUR</g:sale_price>
  <g:sale_price_effective_date>2098-01-01/2099-01-01</g:sale_price_effective_date>
  <g:google_product_category>Food, Drink</g:google_product_category></entry>
</feed>"""


@pytest.mark.parametrize("encoding", ["UTF-8", "ISO-8859-1", "UTF-16"])
def test_an_atom_feed(items_in, encoding):
    items = items_in(gzip.compress(ATOM.format(encoding).encode(encoding)))
    tea = items["007"]
    assert (tea["title"], tea["description"]) == ("Thé & co", "Green tea")
    assert (tea["url"], tea["image"]) == ("https://a.example/7", "/w_9,h_9/a.jpg")
    assert (tea["regular_price"], tea["shipping_price"]) == (12, 4.95)
    assert values(items, "price") == {"007": 9, "8": 5}
    assert values(items, "categories") == {"007": ["Tea", "Gifts"], "8": ["Food, Drink"]}


@pytest.mark.parametrize(
    ("xml", "cause"),
    [
        ('<!DOCTYPE rss [<!ENTITY a "b">]><rss><item><id>&a;</id></item></rss>', "DOCTYPE"),
        ("<rss><item><id>1</id></item><item><id>2", "not well-formed"),
        ("<html><body>Try again later</body></html>", "no <item>"),
        ("<rss>\n\n<item><id>1</id><price>1.2.3</price></item></rss>", "'1.2.3' on line 3"),
    ],
)
def test_bad_xml_is_refused(items_in, xml, cause):
    with pytest.raises(LogError, match=cause):
        items_in(xml)


def test_h_and_m(exports, items_in):
    top = items_in(exports / "hm_articles.csv")["0700000001"]
    assert (top["title"], top["description"]) == ("Top 0", "Soft top 0")
    assert (top["categories"], top["group"]) == (["Vest"], "700000")


@pytest.mark.parametrize("file", ["retailrocket_item_properties", "dressipi_item_features"])
def test_a_row_for_each_attribute_is_refused(exports, items_in, file):
    with pytest.raises(LogError, match="one row for each attribute"):
        items_in(exports / f"{file}.csv")


def test_any_file_may_have_a_row_for_each_variant(items_in):
    file = "product_id,sku,title,price,stock\n1,a,Mug,5,0\n1,b,,7,2\n1,c,,6,1\n2,d,Jug,9,0\n"
    products = items_in(file, ["1", "2"])
    assert values(products, "price") == {"1": 6, "2": 9}
    assert (unavailable(products), products["1"]["stock"]) == (["2"], 3)
    variants = items_in(file, ["a", "d"])
    assert (variants["b"]["title"], variants["b"]["group"]) == ("Mug", "1")

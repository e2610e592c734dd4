"""Every column of a catalogue is kept, as the kind of value that it holds."""

import duckdb
import openpyxl
import pytest

from nextclick.attributes import parse_price
from training.logs import LogError


@pytest.fixture
def column(items_in):
    def column(header, cells, name=None, **options):
        rows = "".join(f"{n}\t{cell}\n" for n, cell in enumerate(cells))
        return [
            item[name or header] for item in items_in(f"id\t{header}\n{rows}", **options).values()
        ]

    return column


@pytest.mark.parametrize(
    ("name", "cells", "expected"),
    [
        ("weight", ["1.250", "-2", "", "NULL"], [1.25, -2, None, None]),
        ("weight", ["1.200,5", "1.300"], [1200.5, 1300]),
        ("cost", ["4.00 USD", "-1.50 USD"], [4, -1.5]),
        ("pack", ["12 PCS", "6"], ["12 PCS", "6"]),
        ("size", ["38", "M"], ["38", "M"]),
        ("shelf", ["007", "12"], ["007", "12"]),
        ("barcode", ["4006381333931"], ["4006381333931"]),
        ("postcode", ["10115"], ["10115"]),
        ("serial", ["1234567890123456789"], ["1234567890123456789"]),
        ("vegan", ["Yes", "FALSE", ""], [True, False, None]),
        ("released", ["14/03/2024", "01/02/2024"],
         ["2024-03-14T00:00:00+00:00", "2024-02-01T00:00:00+00:00"]),
        ("released", ["2024-03-14 10:00:00+01:00"], ["2024-03-14T09:00:00+00:00"]),
        ("released", ["01/02/2024"], ["01/02/2024"]),
        ("tags", ["a, b", "c", ""], [["a", "b"], ["c"], None]),
        ("fit", ["slim|tall", "wide"], [["slim", "tall"], ["wide"]]),
        ("fit", ['["slim", "tall"]', "[]"], [["slim", "tall"], None]),
        ("seo", ["Mug | Shop"], ["Mug | Shop"]),
        ("brand", ["3", "7"], ["3", "7"]),
    ],
)  # fmt: skip
def test_kinds(column, name, cells, expected):
    assert column(name, cells) == expected


def test_ones_and_zeros_are_flags_only_by_name(column):
    assert column("is_new", "10")[0] is True
    assert column("stock", "10")[0] is not True


@pytest.mark.parametrize(
    ("text", "price"),
    [("12,50 €", 12.5), ("15.00 USD", 15), ("$1,299.00", 1299), ("1 234,50 zł", 1234.5)],
)
def test_prices_as_people_write_them(column, text, price):
    assert [parse_price(text)] == column("price", [text]) == [price]


@pytest.mark.parametrize("text", ["1,234", "1.234", "1.2.3", "-5", "5-10"])
def test_a_price_is_never_guessed(column, text):
    with pytest.raises(ValueError, match=text):
        parse_price(text)
    with pytest.raises(LogError, match=f"'{text}' on line 2"):
        column("price", [text])


@pytest.mark.parametrize(
    ("cells", "prices"),
    [
        (["1,234", "9.50"], [1234, 9.5]),
        (["1,234", "9,50"], [1.234, 9.5]),
        (["1.200", "980"], [1200, 980]),
        (["on request", "5"], [None, 5]),
    ],
)
def test_the_column_settles_a_price(column, cells, prices):
    assert column("price", cells) == prices


def test_a_stored_number_is_not_ambiguous(items_in, tmp_path):
    duckdb.execute(f"COPY (SELECT 'a' AS id, 1.234::DOUBLE AS price) TO '{tmp_path}/p.parquet'")
    assert items_in(tmp_path / "p.parquet") == {"a": {"price": 1.234}}


def test_a_sale_price_is_the_price(items_in):
    items = items_in("id,price,sale_price\na,10,8\nb,10,\nc,10,0\n").values()
    assert [(item["price"], item["regular_price"]) for item in items] == [(8, 10)] + [(10, 10)] * 2


def test_only_what_the_file_gives_is_there(items_in):
    assert items_in("id,stock,\na,0,\n") == {"a": {"available": False, "stock": 0}}
    assert items_in("id,Fabric Type\na,silk\n") == {"a": {"fabric_type": "silk"}}


def test_a_column_cannot_take_a_name_that_means_something_else(items_in):
    items = items_in("id,withdrawn,price,Fit,fit\na,yes,1.2.3,b,c\n", columns={"price": "none"})
    assert items == {"a": {"shop_withdrawn": True, "shop_price": "1.2.3", "fit": "b", "fit_2": "c"}}


def test_sheets_with_different_columns_make_one_catalogue(items_in, tmp_path):
    workbook = openpyxl.Workbook()
    for rows in [["SKU", "Name"], ["a", "Mug"]], [["Litres", "item_id", "Title"], [2, "b", "Jug"]]:
        sheet = workbook.create_sheet()
        for row in rows:
            sheet.append(row)
    workbook.save(tmp_path / "p.xlsx")
    assert items_in(tmp_path / "p.xlsx") == {
        "a": {"title": "Mug", "litres": None},
        "b": {"title": "Jug", "litres": 2},
    }

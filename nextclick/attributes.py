"""How attributes are named, and how people write their values, in a file or a request alike."""

import re
from collections.abc import Sequence

MAX_NAME = 64
MAX_ATTRIBUTES = 500
MAX_CATEGORY = 256  # characters
MAX_DEPTH, MAX_CATEGORIES = 20, 1000  # levels in one path, and categories of one item

STOCK_NAMES = """available availability is_available in_stock stock_status stock stock_quantity
    inventory inventory_quantity quantity is_in_stock qty stock_level stock_qty quantity_available
    qty_available available_quantity available_qty available_stock stock_available current_stock
    current_stock_level inventory_level inventory_qty inventory_count stock_count units_in_stock
    quantity_in_stock qty_in_stock stock_on_hand quantity_on_hand qty_on_hand on_hand
    variant_inventory_qty available_not_editable"""
SOLD_OUT_NAMES = "sold_out out_of_stock"
"""The names under which shops say what `available` says, and its opposite; the likelier first."""
STOCK_FIELDS = {*STOCK_NAMES.split(), *SOLD_OUT_NAMES.split()} - {"available"}

FORMULA_START = r"'*[-+=@\t\r]"
"""A spreadsheet runs a cell that starts so, unless an apostrophe is put before it.

Apostrophes that the text has already are part of the pattern, so that reading removes only one.
"""

CURRENCY = (
    r"(?:[A-Z]{0,3}[$¢£¤¥֏৳฿\u20a0-\u20c0﷼円元원￥]|[A-Z]{3}"
    r"|(?i:usd|eur|euros?|gbp|kr|zł|kč|ft|lei|лв|\u0440\u0443\u0431|грн|rs|rp|rm|fr|tl|r))\.?"
)
PRICE = re.compile(
    rf"(?:{CURRENCY}\s?)?([.,]?[0-9](?:[0-9.,'\u2019\s]{{0,30}}[0-9])?)"
    rf"(?:[.,][-\u2013]{{1,2}})?(?:\s?{CURRENCY}){{0,2}}"
)
# The middle group allows India's 1,23,456.
GROUPED = r"[1-9][0-9]{{0,2}}(?:{0}[0-9]{{2,3}})*{0}[0-9]{{3}}"
AMOUNTS = {
    point: re.compile(rf"([0-9]{{0,18}}|{GROUPED.format(marks)})(?:[{point}]([0-9]+))?")
    for point, marks in ((".", r"[,'\u2019\s]"), (",", r"[.'\u2019\s]"))
}


def attribute_name(header: str) -> str:
    """`Fabric Type` is `fabric_type`."""
    name = re.sub(r"[\W_]+", "_", header.casefold()).strip("_")[:MAX_NAME]
    return "categories" if name == "category" else name


def parse_price(text: str) -> float:
    """The amount in `12,50 €`, `$1,299.00` or `15.00 USD`. A ValueError says why there is none."""
    amounts = sorted(set(price_readings(text).values()))
    if not amounts:
        raise ValueError(f"{text[:40]!r} is not a price")
    if amounts[1:]:
        raise ValueError(f"{text!r} could be {amounts[0]:g} or {amounts[1]:g}")
    return amounts[0]


def price_readings(text: str) -> dict[str, float]:
    """The amount for each decimal mark, point or comma, under which the text is a price."""
    if not (price := PRICE.fullmatch(text.strip())):
        return {}
    parts = {point: amount.fullmatch(price[1]) for point, amount in AMOUNTS.items()}
    return {
        point: float(f"{re.sub('[^0-9]', '', found[1])}.{found[2] or 0}")
        for point, found in parts.items()
        if found
    }


def expand_categories(paths: Sequence[str]) -> list[str]:
    """`Men > Shoes` is `Men`, `Shoes` and `Men > Shoes`. A ValueError names a limit passed."""
    names: dict[str, None] = {}
    for path in dict.fromkeys(paths):
        levels = [level.strip()[:MAX_CATEGORY] for level in path.split(">") if level.strip()]
        if len(levels) > MAX_DEPTH:
            raise ValueError(f"a path of {len(levels):,} levels, and the limit is {MAX_DEPTH}")
        branches = [" > ".join(levels[:depth]) for depth in range(2, len(levels) + 1)]
        names |= dict.fromkeys(name[:MAX_CATEGORY] for name in levels + branches)
        if len(names) > MAX_CATEGORIES:
            raise ValueError(f"over {MAX_CATEGORIES:,} names, counting each level of a path")
    return list(names)

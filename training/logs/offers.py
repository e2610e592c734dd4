"""Whether each item of a catalogue can be bought, and for how much."""

import re
import time
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from model_store.arrays import Array
from training.logs.catalogue_table import CatalogueTable, Cells
from training.logs.errors import LogError
from training.logs.item_rows import ItemRows
from training.logs.options import DateOrder
from training.logs.times import read_times
from training.logs.values import AmountError, read_amounts

IN_STOCK = """true t yes y x available instock limitedavailability preorder backorder onbackorder
    availablefororder notstocked"""
SOLD_OUT = "false f no n unavailable notavailable outofstock soldout discontinued"
AVAILABILITY = dict.fromkeys(IN_STOCK.split(), True) | dict.fromkeys(SOLD_OUT.split(), False)
STATED_STOCK = re.compile("in_stock|availability|status")  # as opposed to a quantity
NOT_STOCKED = "not stocked"
SCIENTIFIC = re.compile(r"[0-9](?:\.[0-9]+)?[eE][-+]?0?[0-9]")
DAY = 86400


@dataclass(frozen=True, eq=False)
class Offers:
    """Each array has an entry for each item."""

    available: Array | None
    """None if the file does not say, and NaN for a published item whose stock it leaves out."""
    ignores_stock: Array | None
    """True for an item that is unpublished, or may be oversold. None if the file does not say."""
    prices: dict[str, Array]
    """`price` and `regular_price`, where the file gives them."""
    cheapest: Array
    """The row of the item's cheapest variant, among the available ones if there are any."""


def read_offers(table: CatalogueTable, items: ItemRows, order: DateOrder | None) -> Offers:
    platform, rows = table.platform, items.variant_rows
    used = np.zeros(len(table.readable), bool)
    used[rows] = used[items.own] = True
    in_stock = _truths(table, "available", used, True) & ~_truths(table, "sold_out", used, False)
    unlimited = table.holds(platform.never_sold_out) & ~table.holds(platform.stock_counted)
    in_stock = in_stock & ~table.holds(platform.sold_out) | unlimited
    published, shown = ~table.holds(platform.unpublished), ~table.holds(platform.hidden)
    for_sale = (in_stock & published)[rows]
    if items.merges_rows and (stock := table.role("available")):
        # A location that does not stock an item must not outvote one where it has sold out.
        silent = stock.matches(NOT_STOCKED)[rows]
        is_counted = items.any_variant(~silent)
        for_sale &= ~(silent & is_counted[items.variant_items])

    is_offered = (
        published[items.product] & shown[items.product] & items.any_variant(published[rows])
    )
    if not items.names_variants:
        is_offered &= shown[items.own]
    available = is_offered & items.any_variant(for_sale)
    ignores_stock = ~is_offered | items.any_variant((unlimited & published)[rows])
    if STATED_STOCK.search(table.roles.get("available", "")):
        # A parent's quantity is always 0, but the shop may mark a parent as sold out.
        available &= in_stock[items.own] | np.isin(items.own, rows)
    has_status = table.find(" ".join([*platform.unpublished, *platform.hidden]))
    has_stock = table.roles.keys() & {"available", "sold_out"}
    if not has_stock:
        available = np.where(ignores_stock, available, np.nan)

    prices = _prices(table, used, order)
    cheapest = items.own.copy()
    if items.merges_rows:
        price = prices.get("price", np.zeros(len(used)))[rows]
        ranked = np.lexsort((price, ~for_sale, items.variant_items))
        numbers, first = np.unique(items.variant_items[ranked], return_index=True)
        cheapest[numbers] = rows[ranked[first]]
    if "price" in prices:
        priced = np.where(np.isnan(prices["price"][cheapest]), items.own, cheapest)
        prices = {name: amounts[priced] for name, amounts in prices.items()}
    return Offers(
        available if has_status or has_stock else None,
        ignores_stock if has_status else None,
        prices,
        cheapest,
    )


def _truths(table: CatalogueTable, role: str, used: Array, if_empty: bool) -> Array:
    if not (column := table.role(role)):
        return np.full(len(used), if_empty)
    cells = column.where(used)
    truths = [if_empty, *map(_truth, cells.texts[1:])]
    if None in truths:
        text = cells.texts[truths.index(None)]
        raise LogError(
            f"The availability {text[:40]!r} on {table.place(cells.row_of(text))} is not yes, no, "
            f"in stock, out of stock or a quantity; mend it, or give --items-column {role}=none."
        )
    return np.asarray(np.array(truths)[cells.codes])


def _truth(cell: str) -> bool | None:
    """Takes words, quantities and schema.org's addresses. None if it is none of them."""
    with suppress(ValueError):  # only its sign matters, so 1.234,5 may be read as 12345
        return float(re.sub(r"[\s.,']", "", cell).replace("\u2212", "-")) > 0
    return AVAILABILITY.get(re.sub(r"[\W_]", "", cell.casefold().rpartition("schema.org/")[2]))


def _prices(table: CatalogueTable, used: Array, order: DateOrder | None) -> dict[str, Array]:
    roles = [role for role in ("price", "sale_price", "regular_price") if role in table.roles]
    if not roles or table.layout.named.get("price") == "none":
        return {}
    amounts = {role: _amounts(table, role, used) for role in roles}
    nothing = np.full(len(used), np.nan)
    regular, sale = amounts.get("regular_price", nothing), amounts.get("sale_price", nothing)
    price = amounts.get("price", regular)
    regular = np.where(regular > 0, regular, price)
    # Feeds write 0 for no sale price.
    on_sale = (sale > 0) & ~(sale > price)
    on_sale &= _sale_is_on(table, on_sale, order)
    if roles == ["sale_price"] and (unpriced := used & ~on_sale).any():
        raise LogError(
            f"The item on {table.place(int(unpriced.argmax()))} has no sale price now, and the "
            "file has no usual price; add that column, or give --items-column sale_price=none."
        )
    prices = {"price": np.where(on_sale, sale, price)}
    return prices | ({"regular_price": regular} if roles[1:] else {})


def _amounts(table: CatalogueTable, role: str, used: Array) -> Array:
    cells = table.cells(table.roles[role])
    cells = cells.where(used & cells.matches(r".*\d.*"))  # "on request" is no price, and no fault
    cells = cells.edited(_without_exponent)
    file = table.rows.sources[0].table
    exact = file.has_numbers or (table.platform.name and file.decimal_point)
    try:
        amounts = read_amounts(cells.texts[1:].tolist(), decimal_point=bool(exact))
    except AmountError as error:
        raise LogError(
            f"The price {error.text[:40]!r} on {table.place(cells.row_of(error.text))} "
            f"{error.problem}; write it as in 1234.50, or give --items-column {role}=none."
        ) from None
    return np.asarray(np.append(np.nan, amounts)[cells.codes])


def _without_exponent(text: str) -> str:
    return f"{float(text):.6f}" if SCIENTIFIC.fullmatch(text) else text


def _sale_is_on(table: CatalogueTable, on_sale: Array, order: DateOrder | None) -> Array:
    """Whether now is within each row's dates. An end without a time includes its whole day."""
    starts, ends = table.role("sale_start"), table.role("sale_end")
    if period := table.role("sale_period"):
        starts = period.edited(lambda text: text.partition("/")[0].strip())
        ends = period.edited(lambda text: text.partition("/")[2].strip())
    is_on = on_sale.copy()
    if starts:
        is_on &= ~(_seconds(table, starts.where(on_sale), order) > time.time())
    if ends:
        ends = ends.where(on_sale)
        is_on &= ~(_seconds(table, ends, order) + DAY * ends.matches("[^:]+") < time.time())
    return is_on


def _seconds(table: CatalogueTable, dates: Cells, order: DateOrder | None) -> Array:
    texts = dates.texts[1:].tolist()
    try:
        seconds = read_times(texts, order)
    except LogError:
        if not table.platform.date_order:
            raise
        seconds = read_times(texts, table.platform.date_order)
    if np.isnan(seconds).any():
        text = texts[np.isnan(seconds).argmax()]
        raise LogError(
            f"The sale's date {text[:40]!r} on {table.place(dates.row_of(text))} cannot be read; "
            "write it as in 2024-03-14, or give --items-column sale_price=none."
        )
    return np.asarray(np.append(np.nan, seconds)[dates.codes])

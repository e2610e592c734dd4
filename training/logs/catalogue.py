"""Reading the shop's catalogue."""

import html
import json
import re
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from nextclick.catalogue import Product
from training.logs.columns import CATALOGUE_NAMES, Layout
from training.logs.errors import LogError
from training.logs.options import CatalogueOptions
from training.logs.rows import ITEM_FAULT, Rows, workspace

MAX_TITLE, MAX_DESCRIPTION, MAX_CATEGORY = 300, 2000, 256  # characters
MAX_DEPTH, MAX_CATEGORIES = 20, 1000  # levels in one path, and categories of one item
MAX_CELL = 100_000  # characters of any cell that are looked at
OVERLONG_ENTITY = re.compile(r"&#\d{10,}")  # Python refuses to convert thousands of digits
HTML_TAG = re.compile(r"(?is)<(script|style)\b.*?(?:</\1>|$)|</?[a-z][^<>]*>")
LIST_ENTRY = re.compile(r"""'([^']*)'|"([^"]*)"|([^,\s][^,]*)""")
IN_STOCK = "true t yes y x available instock limitedavailability preorder backorder onbackorder"
SOLD_OUT = "false f no n unavailable notavailable outofstock soldout discontinued"
AVAILABILITY = dict.fromkeys(IN_STOCK.split(), True) | dict.fromkeys(SOLD_OUT.split(), False)

# Normalising takes quadratic time in a run of accents, so runs are cut at Unicode's limit of 30.
TEXT_MACRO = rf"""CREATE MACRO as_text(cell) AS CASE WHEN missing(cell) THEN ''
    ELSE nfc_normalize(regexp_replace(
        regexp_replace(left(cell, {MAX_CELL + 1}), '(\pM{{30}})\pM+', '\1', 'g'),
        '[ \x{{a0}}\x00-\x1f]+', ' ', 'g')) END"""
ROW = f"""item, as_text(title) AS title, as_text(description) AS description,
    as_text(categories) AS categories, as_text(available) AS available,
    as_text(sold_out) AS sold_out, coalesce(unreadable, {ITEM_FAULT},
    CASE WHEN footer(item) AND title IS NULL THEN 'a footer' END) AS fault"""


def read_catalogue(path: str | Path, options: CatalogueOptions | None = None) -> list[Product]:
    return inspect_catalogue(path, options)[0]


def inspect_catalogue(
    path: str | Path, options: CatalogueOptions | None = None
) -> tuple[list[Product], dict[str, Any]]:
    """The products in the order of the file, and a report of how it was read."""
    options = options or CatalogueOptions()
    with workspace() as rows:
        rows.db.execute(TEXT_MACRO)
        rows.load([path], _layout(options), options.encoding, ROW)
        report = rows.report("rows", options.max_rejected)
        products, counts = _products(rows)
    if not products:
        raise LogError(f"{path} has no rows beneath its header.")
    return products, counts | report


def _layout(options: CatalogueOptions) -> Layout:
    if unknown := options.columns.keys() - CATALOGUE_NAMES.keys():
        raise LogError(
            f"A catalogue has no role {min(unknown)!r}; choose from {', '.join(CATALOGUE_NAMES)}."
        )
    preferred = "".join((options.log_item_column or "").split())
    usual = CATALOGUE_NAMES | {"item": f"{preferred} {CATALOGUE_NAMES['item']}"}
    flag = "--items-column {role}=COLUMN"
    return Layout(usual, [("item",)], flag, "--items-encoding", options.columns)


def _products(rows: Rows) -> tuple[list[Product], dict[str, int]]:
    def place(source: int, line: int) -> str:
        return "line {line} of {file}".format(**rows.sources[source].place(line))

    def truth(role: str, cell: str, source: int, line: int) -> bool | None:
        try:
            return is_true(cell)
        except KeyError:
            raise LogError(
                f"The availability {cell[:40]!r} on {place(source, line)} is not yes, no, in "
                f"stock, out of stock or a quantity; mend it, or give --items-column {role}=none."
            ) from None

    def categories_of(cell: str, source: int, line: int) -> tuple[str, ...]:
        try:
            return categories_in(cell)
        except LogError as excess:
            raise LogError(
                f"The categories on {place(source, line)} have {excess}; "
                "mend them, or give --items-column categories=none."
            ) from None

    products: dict[str, Product] = {}
    repeated = shortened = 0
    categories_in, is_true = cache(_categories), cache(_truth)
    result = rows.db.execute("SELECT * EXCLUDE (exported, fault) FROM rows WHERE fault IS NULL")
    while batch := result.fetchmany(10_000):
        for source, line, item_id, title, description, categories, stock, sold_out in batch:
            available = truth("available", stock, source, line) is not False
            available &= not truth("sold_out", sold_out, source, line)
            if "<" in description or "&" in description:
                description = " ".join(_unescaped(HTML_TAG.sub(" ", description)).split())
            product = Product(
                item_id,
                title[:MAX_TITLE],
                description[:MAX_DESCRIPTION],
                categories_of(categories, source, line),
                available,
            )
            earlier = products.setdefault(item_id, product)
            if earlier is product:
                shortened += len(title) > MAX_TITLE or len(description) > MAX_DESCRIPTION
            elif earlier == product:
                repeated += 1
            else:
                raise LogError(
                    f"Item {item_id!r} is listed again with other details on "
                    f"{place(source, line)}; keep one row for each item."
                )
    listed = list(products.values())
    return listed, {
        "items": len(listed),
        "without_text": sum(not (product.title or product.description) for product in listed),
        "unavailable": sum(not product.available for product in listed),
        "categories": len({name for product in listed for name in product.categories}),
        "repeated": repeated,
        "shortened": shortened,
    }


def _categories(cell: str) -> tuple[str, ...]:
    """`Men > Shoes; Sale` is in `Men`, `Shoes`, `Men > Shoes` and `Sale`."""
    if len(cell) > MAX_CELL:
        raise LogError(f"over {MAX_CELL:,} characters")
    paths = re.split(r"[|;]", _unescaped(cell))
    if cell.startswith("[") and cell.endswith("]"):
        try:
            paths = [str(path) for path in json.loads(cell) if path is not None]
        except ValueError, RecursionError:  # pandas and DuckDB write lists that are not JSON
            paths = ["".join(parts) for parts in LIST_ENTRY.findall(cell[1:-1])]
    names: dict[str, None] = {}
    for path in dict.fromkeys(paths):
        levels = [level.strip()[:MAX_CATEGORY] for level in path.split(">") if level.strip()]
        if len(levels) > MAX_DEPTH:
            raise LogError(f"a path of {len(levels):,} levels, and the limit is {MAX_DEPTH}")
        branches = [" > ".join(levels[:depth]) for depth in range(2, len(levels) + 1)]
        names |= dict.fromkeys(name[:MAX_CATEGORY] for name in levels + branches)
        if len(names) > MAX_CATEGORIES:
            raise LogError(f"over {MAX_CATEGORIES:,} names, counting each level of a path")
    return tuple(names)


def _unescaped(text: str) -> str:
    return html.unescape(OVERLONG_ENTITY.sub("", text))


def _truth(cell: str) -> bool | None:
    """None if the cell is empty. Takes words, quantities and schema.org's addresses."""
    if not cell:
        return None
    with suppress(ValueError):  # only its sign matters, so 1.234,5 may be read as 12345
        return float(re.sub(r"[ .,']", "", cell)) > 0
    return AVAILABILITY[re.sub(r"[\W_]", "", cell.casefold().rpartition("schema.org/")[2])]

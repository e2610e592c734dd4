"""Which column holds a catalogue's ids, and which rows make up each item."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from model_store.arrays import Array, holds, sorted_once
from training.logs.catalogue_table import CatalogueTable, Cells
from training.logs.errors import LogError
from training.logs.options import CatalogueOptions
from training.logs.rows import ITEM_FAULT

OTHER_IDS = "gtin ean upc barcode isbn mpn slug url_key"
"""These are the ids only if they cover more of the log than any usual column does."""
PRODUCT_COLUMNS = "product_id product_code item_id handle id"
VARIANT_COLUMNS = "variant_id variant_sku sku item_sku product_sku sku_id article_id"
NEARLY_ALL = 0.95


@dataclass(frozen=True, eq=False)
class ItemRows:
    ids: Cells
    """This and the next three have an entry for each item."""
    groups: Cells | None
    own: Array
    """The item's first row."""
    product: Array
    """The row with its product's details, which is `own` if it has no other."""
    variant_rows: Array
    """The rows that can be bought, each of the item at the same place in `variant_items`."""
    variant_items: Array
    repeats: Array
    """Pairs of rows that must agree, because they have one id and are not variants."""
    names_variants: bool
    """Whether the known ids include those of variants."""
    variant_ids: Cells | None
    """For each row, if the items are products and the file names their variants too."""

    def __len__(self) -> int:
        return len(self.own)

    def any_variant(self, marks: Array) -> Array:
        """For each item, whether any of its `variant_rows` is marked."""
        return np.bincount(self.variant_items, marks, len(self)) > 0

    @property
    def merges_rows(self) -> bool:
        return not np.array_equal(self.own, self.variant_rows)


def find_items(table: CatalogueTable, options: CatalogueOptions) -> tuple[ItemRows, dict[str, Any]]:
    """The items in the order of the file, and the report's account of the ids and the rows."""
    if not len(table.readable):
        table.rows.report("(SELECT *, unreadable AS fault FROM rows)", options.max_rejected)
        raise LogError(f"{table.name} has no rows beneath its header.")
    columns = {name: table.cells(name, "as_id") for name in _id_columns(table)}
    group_column = table.roles.get("group") or _repeated_product_ids(table, columns)
    groups = table.cells(group_column, "as_id") if group_column else None
    if groups and groups.filled.any() and group_column and table.roles["item"] != group_column:
        # A product without variants has no group, and the log knows it by its own id.
        columns[group_column] = groups.otherwise(columns[table.roles["item"]])
    known = sorted_once(np.fromiter(map(hash, filter(None, options.known_ids)), np.int64))
    choice = _choose(table, columns, known, group_column)
    ids, by_group = columns[choice["name"]], choice["name"] == group_column
    by_group |= bool(table.platform.variant_signs) and choice["name"] == "id"

    passed_over = _passed_over(table, ids, choice)
    usable, report = _judge(table, choice["name"], by_group, passed_over, options.max_rejected)
    rows = np.flatnonzero(usable)
    if not len(rows):
        raise LogError(f"{table.name} has no row with an id in the column {choice['column']!r}.")

    parents, named_parents = _parents(table, columns)
    is_child = parents != np.arange(len(parents))
    is_parent = np.zeros(len(parents), bool)
    is_parent[parents[is_child]] = True
    product = parents
    if groups:
        product = np.where(groups.filled & ~is_child, _first_equal(groups.hashes), parents)
    if named_parents:
        family = ids.at(parents).where(is_child | is_parent).otherwise(named_parents)
        groups = groups.otherwise(family) if groups else family

    is_known = holds(known, ids.hashes) & usable
    names_variants = bool((is_known & is_child).any())
    listed = np.ones(len(parents), bool)
    if names_variants:
        listed = ~is_parent | (is_known & is_parent).any()
    elif is_known.any():
        listed = ~(is_child & usable[parents])

    first = rows[_first_equal(ids.hashes[rows])]
    own = rows[(first == rows) & listed[rows]]
    item_at = np.full(len(parents), -1)
    item_at[own] = np.arange(len(own))
    # Shopify does not require SKUs to differ, so variants that share one are merged too.
    merged = by_group or bool(table.platform.variant_signs)
    sold = (merged | (first == rows)) & ~is_parent[rows]
    children = np.flatnonzero(is_child & (usable | ~ids.filled))
    variant_rows = np.append(rows[sold], children)
    variant_items = item_at[np.append(first[sold], parents[children])]
    repeated = (first != rows) & (not merged)
    naming_variants = (
        columns[name]
        for name in [*table.find(VARIANT_COLUMNS), table.roles["item"]]
        if by_group and name in columns and name not in (group_column, choice["name"])
    )
    items = ItemRows(
        ids.at(own),
        groups.at(own) if groups else None,
        own,
        product[own],
        variant_rows[variant_items >= 0],
        variant_items[variant_items >= 0],
        np.stack([first[repeated], rows[repeated]]),
        names_variants,
        next(naming_variants, None),
    )
    if len(known):
        clicked = int(is_known[own].sum())
        report |= {"clicked": clicked, "unlisted": len(known) - clicked}
    table.roles["item"] = choice.pop("name")
    if group_column:
        table.roles["group"] = group_column
    return items, report | {"ids": choice}


def _id_columns(table: CatalogueTable) -> list[str]:
    """The columns that could hold ids, the likelier first."""
    usual = table.layout.names_for(table.platform)["item"]
    found = [table.roles["item"], *table.find(f"{usual} {OTHER_IDS}")]
    taken = {name for role, name in table.roles.items() if role not in ("item", "group")}
    return [name for name in dict.fromkeys(found) if name not in taken]


def _repeated_product_ids(table: CatalogueTable, columns: dict[str, Cells]) -> str | None:
    """The column of products' ids, in a file whose rows each have a variant's id too."""

    def distinct(names: str) -> dict[str, int]:
        found = [name for name in table.find(names) if name in columns]
        return {name: len(sorted_once(columns[name].hashes)) for name in found}

    if table.layout.named.get("group") == "none" or not (variants := distinct(VARIANT_COLUMNS)):
        return None
    products = distinct(PRODUCT_COLUMNS)
    full = (name for name in products if columns[name].filled.mean() >= NEARLY_ALL)
    return next((name for name in full if products[name] < max(variants.values())), None)


def _choose(
    table: CatalogueTable, columns: dict[str, Cells], known: Array, group_column: str | None
) -> dict[str, Any]:
    covered = {
        name: int(holds(np.sort(cells.hashes), known).sum()) if len(known) else 0
        for name, cells in columns.items()
    }
    name, reason = table.roles["item"], "it is the usual column"
    if "item" in table.layout.named:
        reason = "it was named"
    elif any(covered.values()):
        name = max(covered, key=covered.__getitem__)
        reason = "no other column has more of the known ids"
    elif columns[name].filled.mean() < NEARLY_ALL:
        usual = [each for each in columns if each not in (*table.find(OTHER_IDS), group_column)]
        is_footer = table.fetch("SELECT footer(trimmed(a0)) IS TRUE FROM rows")
        full = [it for it in usual if (columns[it].filled | is_footer).mean() >= NEARLY_ALL]
        if full and name not in full:
            name, reason = full[0], f"{table.headers[name]} is often empty"
    return {
        "name": name,
        "column": table.headers[name] or name,
        "reason": reason,
        "covered": {table.headers[each] or each: count for each, count in covered.items()},
    }


def _passed_over(table: CatalogueTable, ids: Cells, choice: dict[str, Any]) -> dict[str, Array]:
    """The rows that are no items and no fault, for each reason."""
    reasons = {}
    if signs := table.find(table.platform.variant_signs):
        only_image = ~np.any([table.cells(name).filled for name in signs], axis=0)
        reasons["with only another image"] = only_image
    if views := table.role("translation"):
        order = np.argsort(views.filled, kind="stable")
        is_first = np.empty(len(order), bool)
        is_first[order] = _first_equal(ids.hashes[order]) == np.arange(len(order))
        reasons["for another store view"] = views.filled & ~is_first
    if table.platform.name and choice["covered"][choice["column"]]:
        # The platforms let a product go without a SKU, and then no log can name it by one.
        left = ~np.any([ids.filled, *reasons.values()], axis=0)
        reasons[f"with no {choice['column']}"] = left
    return reasons


def _judge(
    table: CatalogueTable, name: str, by_group: bool, passed: dict[str, Array], max_rejected: float
) -> tuple[Array, dict[str, Any]]:
    """The mask of the rows that are used, and the report on the others."""
    counted = ~np.any([np.zeros_like(table.readable), *passed.values()], axis=0) | ~table.readable
    item = f"as_id({table.sql(name)})"
    if by_group:
        item = f"coalesce({item}, as_id({table.sql(table.roles['item'])}))"
    title = f"trimmed({table.sql(table.roles['title'])})" if "title" in table.roles else "NULL"
    table.rows.db.register("marks", {"counted": counted})
    table.rows.db.execute(
        f"""CREATE TABLE judged AS SELECT row, source, line, coalesce(unreadable, {ITEM_FAULT},
                CASE WHEN footer(item) AND {title} IS NULL THEN 'a footer' END) AS fault
            FROM (SELECT rowid AS row, *, {item} AS item FROM rows) POSITIONAL JOIN marks
            WHERE counted"""
    )
    report = table.rows.report("judged", max_rejected)
    usable = np.zeros_like(counted)
    usable[table.fetch("SELECT row FROM judged WHERE fault IS NULL")] = True
    counts = {reason: int((rows & table.readable).sum()) for reason, rows in passed.items()}
    return usable, report | {"passed_over": {reason: n for reason, n in counts.items() if n}}


def _parents(table: CatalogueTable, columns: dict[str, Cells]) -> tuple[Array, Cells | None]:
    """For each row, that of its parent or else itself; and the parents as the file names them."""
    rows = np.arange(len(table.readable))
    parents = rows.copy()

    def rows_by_id(names: list[str]) -> dict[str, int]:
        found: dict[str, int] = {}
        for cells in (columns[name] for name in reversed(names) if name in columns):
            found |= zip(cells.texts[cells.codes][::-1], rows[::-1].tolist(), strict=True)
        return found | {"": -1}

    if named := table.role("parent", "as_id"):
        named = named.where(~named.matches("0"))
        # WooCommerce writes `id:12` for a parent's id, and anything else is its SKU.
        by_id = rows_by_id([*table.find("id product_id item_id"), *columns])
        by_sku = by_id if table.roles["parent"].endswith("id") else rows_by_id(list(columns))
        found = [
            by_id.get(text[3:], -1) if text.startswith("id:") else by_sku.get(text, -1)
            for text in named.texts
        ]
        parents = np.where((at := np.array(found)[named.codes]) >= 0, at, rows)
        named = named.edited(lambda text: text.removeprefix("id:"))
    elif children := table.role("children"):
        by_sku, named = rows_by_id(table.find("sku")), children.where(np.zeros_like(rows))
        for row in np.flatnonzero(children.filled).tolist():
            skus = re.findall(r"(?:^|[|,])sku=([^,|]+)", children[row])
            parents[[by_sku[sku] for sku in skus if sku in by_sku]] = row
    return parents, named


def _first_equal(keys: Array) -> Array:
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return np.asarray(first[inverse])

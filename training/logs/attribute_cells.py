"""Each item's text for an attribute, gathered from the rows of its product and its variants."""

import re
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import orjson

from model_store.arrays import Array
from nextclick.attributes import attribute_name
from training.logs.catalogue_table import CatalogueTable, Cells
from training.logs.item_rows import ItemRows
from training.logs.values import DATE, FLAGS, ID_NAME, MONEY_NAME, NUMERAL, entries

MAX_OPTIONS = 100
PACKED_NAME = re.compile(r"(?:^|,)([a-z][a-z0-9_]*)=")
QUANTITY_NAME = re.compile(r"qty|quantity|^(?:stock|inventory)(?:_level)?$")
WHOLE_NUMBER = re.compile(r"-?[0-9]{1,9}(?:\.(?:00?|0{4,}))?")  # 1.000 may be a thousand
VARIANTS_OWN = re.compile(r"^variant_|^option\d|inventory|stock|qty|quantity")


def role_sources(table: CatalogueTable, role: str) -> list[str]:
    """The role's column, and then those of the platform's that stand in where it is empty."""
    if role not in table.roles:
        return []
    others = "" if role in table.layout.named else table.platform.names.get(role, "")
    return list(dict.fromkeys([table.roles[role], *table.find(others)]))


def shared_text(cells: Cells, items: ItemRows, cheapest: Array) -> Cells:
    """The item's own text, or else its product's, or else a variant's."""
    codes = cells.codes[items.own]
    for rows in items.product, cheapest:
        codes = np.where(codes > 0, codes, cells.codes[rows])
    return cells.choose(codes)


def item_cells(
    table: CatalogueTable, name: str, cells: Cells, items: ItemRows, cheapest: Array
) -> Cells:
    """For any attribute but the standard ones."""
    variants = items.own[items.own != items.product]
    inherits = table.platform.variant_signs or table.roles.keys() & {"parent", "children"}
    is_own = any(pattern.search(name) for pattern in (ID_NAME, MONEY_NAME, VARIANTS_OWN))
    if inherits and not is_own and not cells.filled[variants].any():
        own = shared_text(cells, items, items.own)
    else:
        own = cells.at(items.own)
    if not items.merges_rows:
        return own
    is_parent = ~np.isin(items.own, items.variant_rows)
    if ID_NAME.search(name) and is_parent.any():
        return own
    of_variants = cells.at(items.variant_rows)
    texts = of_variants.texts[1:]
    is_quantity = name == table.roles.get("available") and QUANTITY_NAME.search(name)
    if is_quantity and all(map(WHOLE_NUMBER.fullmatch, texts)):
        return _totals(of_variants, items).otherwise(own)
    # The sizes, colours and SKUs of all variants are listed. A weight or a cost is that of one.
    is_value = any(all(map(form, texts)) for form in (NUMERAL.fullmatch, DATE.match, _is_flag))
    if ID_NAME.search(name) or "size" in name or not (is_value or MONEY_NAME.search(name)):
        return _lists(of_variants, items).otherwise(own)
    return cells.at(cheapest).otherwise(own)


def _is_flag(text: str) -> bool:
    return text.casefold() in FLAGS


def _totals(quantities: Cells, items: ItemRows) -> Cells:
    numbers = np.array([0, *map(float, quantities.texts[1:])]).clip(0)[quantities.codes]
    totals = np.bincount(items.variant_items, numbers, len(items)).astype(np.int64)
    counted = np.bincount(items.variant_items, quantities.filled, len(items)) > 0
    distinct, codes = np.unique(totals, return_inverse=True)
    return Cells.of(distinct.astype(str).tolist(), codes).where(counted)


def _lists(cells: Cells, items: ItemRows) -> Cells:
    """What an item's variants say: one text if they agree, and else a list in JSON."""
    found: list[dict[str, None]] = [{} for _ in range(len(items))]
    texts = cells.texts[cells.codes[cells.filled]]
    for item, text in zip(items.variant_items[cells.filled].tolist(), texts, strict=True):
        found[item][text] = None
    joined = [
        orjson.dumps([entry for text in each for entry in entries(text, r"\|")]).decode()
        if len(each) > 1
        else "".join(each)
        for each in found
    ]
    return Cells.of(joined, np.arange(len(items)))


def variant_lists(ids: Cells, items: ItemRows) -> list[list[str]]:
    found: list[list[str]] = [[] for _ in range(len(items))]
    texts = ids.texts[ids.codes[items.variant_rows]]
    for item, text in zip(items.variant_items.tolist(), texts, strict=True):
        found[item].append(text)
    return found


def packed_attributes(table: CatalogueTable, items: ItemRows) -> Iterator[tuple[str, Cells]]:
    """The attributes that a platform names in its cells and not in its header, for each row."""
    found = defaultdict[str, list[Cells]](list)
    for number in range(1, MAX_OPTIONS):
        columns = [table.find(name.format(number)) for name in table.platform.options or ()]
        if not columns or not all(columns):
            break
        names, values = (table.cells(each[0]) for each in columns)
        # Shopify names an option on its product's first row only.
        for rows, source in (
            (items.own, items.product),
            (items.variant_rows, items.product[items.variant_items]),
        ):
            names.codes[rows] = np.where(names.filled[rows], names.codes[rows], names.codes[source])
        for code, name in enumerate(names.texts):
            if attribute_name(name) not in ("", "title"):  # "Title" is the option of no variants
                found[attribute_name(name)].append(values.where(names.codes == code))
    for name, parts in found.items():
        cells = parts[0]
        for part in parts[1:]:
            cells = cells.otherwise(part)
        yield name, cells if table.platform.variant_signs else cells.edited(_comma_list)
    if packed := table.role("more_attributes"):
        split = (PACKED_NAME.split(text) for text in packed.texts)
        pairs = [dict(zip(each[1::2], each[2::2], strict=True)) for each in split]
        for name in dict.fromkeys(name for each in pairs for name in each):
            texts = [each.get(name, "").strip('"').replace('"|"', "|") for each in pairs]
            yield attribute_name(name), Cells.of(texts, packed.codes)


def _comma_list(text: str) -> str:
    listed = entries(text, r"(?<!\\),")
    return orjson.dumps(listed).decode() if listed[1:] else "".join(listed)

"""How a file that gives only part of the catalogue fits the rest, or why it does not."""

from typing import cast

import numpy as np

from model_store.columns import Column, Kind, NumberColumn, TextColumn, make_column
from model_store.feed import VARIANT_IDS, Feed

BY_PRODUCT = "The catalogue holds products, so give all of a product's variants, with their group."


def misfit(old: Feed, new: Feed) -> str | None:
    return _changed_kind(old, new) or _loose_variants(old, new) or _missing_variants(old, new)


def gives_offers(file: Feed) -> bool:
    return bool(file.columns.keys() & {"available", "price"})


def blank(kind: Kind, items: int) -> Column:
    return make_column(kind, [None], np.zeros(items, np.int32))


def in_kind_of(old: Column | None, new: Column, items: int) -> Column:
    """A few cells say little of their kind: blank ones fit any, and 0 and 1 fit a flag."""
    if old is None or old.kind == new.kind:
        return new
    if not new.digests().any():
        return blank(old.kind, items)
    if old.kind == "flag" and isinstance(new, NumberColumn):
        are_flags = np.isin(np.nan_to_num(new.values), (0, 1)).all()
        return NumberColumn("flag", new.values) if are_flags else new
    return new


def _changed_kind(old: Feed, new: Feed) -> str | None:
    for name, column in new.columns.items():
        before = old.columns.get(name)
        kind = in_kind_of(before, column, len(new)).kind
        if isinstance(before, NumberColumn) and before.kind != kind:
            return (
                f"Not every {name} in it is a {before.kind}, so that attribute would become text "
                "for every item."
            )
    return None


def _loose_variants(old: Feed, new: Feed) -> str | None:
    if VARIANT_IDS in old.columns:
        strangers = new.item_ids.names((old.item_ids.match(new.item_ids) == 0).nonzero()[0][1:])
        for item_id in strangers:
            if product := old.product_of(item_id):
                return f"{item_id!r} is a variant of {product!r}. {BY_PRODUCT}"
    return None


def _missing_variants(old: Feed, new: Feed) -> str | None:
    """One variant does not tell whether its product is sold out, or what it costs at least."""
    had, given = old.columns.get(VARIANT_IDS), new.columns.get(VARIANT_IDS)
    if not (isinstance(had, TextColumn) and given and gives_offers(new)):
        return None
    old_rows = old.item_ids.match(new.item_ids)
    for row in (had.digests()[old_rows] != given.digests()).nonzero()[0].tolist():
        before, now = (cast(list[str], it or []) for it in (had[old_rows[row]], given[row]))
        if lacking := set(before) - set(now):
            [product] = new.item_ids.names([row])
            return f"It lacks the variant {min(lacking)!r} of {product!r}. {BY_PRODUCT}"
    return None

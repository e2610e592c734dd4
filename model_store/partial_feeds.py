"""Why a partial file cannot be laid over the catalogue without making it wrong."""

from typing import cast

from model_store.columns import NumberColumn, TextColumn
from model_store.feed import VARIANT_IDS, Feed

BY_PRODUCT = "The catalogue holds products, so give all of a product's variants, with their group."


def misfit(old: Feed, new: Feed) -> str | None:
    return _changed_kind(old, new) or _loose_variants(old, new) or _missing_variants(old, new)


def _changed_kind(old: Feed, new: Feed) -> str | None:
    for name, column in new.columns.items():
        before = old.columns.get(name)
        is_other = isinstance(before, NumberColumn) and before.kind != column.kind
        if before and is_other and column.digests().any():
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
    if not (isinstance(had, TextColumn) and given and new.columns.keys() & {"available", "price"}):
        return None
    old_rows = old.item_ids.match(new.item_ids)
    for row in (had.digests()[old_rows] != given.digests()).nonzero()[0].tolist():
        before, now = (cast(list[str], it or []) for it in (had[old_rows[row]], given[row]))
        if lacking := set(before) - set(now):
            [product] = new.item_ids.names([row])
            return f"It lacks the variant {min(lacking)!r} of {product!r}. {BY_PRODUCT}"
    return None

"""What a newly read file makes of the store's feed, and whether that looks like an accident."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from time import time
from typing import Any

import numpy as np
from pydantic import BaseModel, Field

from model_store.arrays import Array, Items, Names
from model_store.columns import Column, Kind, NumberColumn, Value, make_column
from model_store.feed import IGNORES_STOCK, VARIANT_IDS, WITHDRAWN, Feed
from model_store.feed_files import release
from model_store.partial_feeds import blank, gives_offers, in_kind_of, misfit

MAX_SHARE_LOST = 0.5
MIN_SHARE_KNOWN = 0.05
FEW_ROWS = 10


class FeedChanges(BaseModel):
    items: int
    """In the file."""
    known: int
    """Of those, how many the model or the catalogue had."""
    added: int
    changed: int
    withdrawn: int
    sold_out: int
    on_sale_before: int
    on_sale: int
    changed_attributes: dict[str, int]
    kept_attributes: list[str]
    """Those that the file lacks."""
    changed_kinds: dict[str, Kind]
    mismatch: str | None = Field(default=None, exclude=True)
    loss: str | None = Field(default=None, exclude=True)
    """The two reasons for which a load is refused."""

    @property
    def objection(self) -> str | None:
        return self.mismatch or self.loss

    def summary(self, is_done: bool = True) -> str:
        counts = ", ".join(f"{name} {n:,}" for name, n in self.changed_attributes.items())
        sentences = [
            f"{'Catalogue' if is_done else 'Loading it would give'}: {self.added:,} added, "
            f"{self.changed:,} changed{f' ({counts})' if counts else ''}, {self.withdrawn:,} "
            f"withdrawn, {self.sold_out:,} sold out; {self.on_sale:,} on sale."
        ]
        if kept := ", ".join(self.kept_attributes):
            sentences.append(f"The file lacks these, so they stay as they were: {kept}.")
        sentences += [f"{name} is now a {kind}." for name, kind in self.changed_kinds.items()]
        return " ".join(sentences)


@dataclass(frozen=True)
class Merge:
    old: Feed
    new: Feed
    is_whole: bool
    read_at: int | None = None
    """The stamp of the store's feed when the file was read. What has changed since then stays."""

    def result(self) -> Feed:
        """The file's items come first. Withdrawn ones keep their rows, for their clicks' sake."""
        old, new = self.old, self.new
        stamp, matched = max(int(time()), old.stamp + 1), old.item_ids.match(new.item_ids)
        absent = np.flatnonzero(np.bincount(matched, minlength=len(old.item_ids)) == 0)
        old_rows = np.concatenate([matched, absent], dtype=np.int32)
        rows = np.arange(len(old_rows), dtype=np.int32)
        rows[len(matched) :] = 0

        was_withdrawn = old.withdrawn()[old_rows]
        is_withdrawn = (rows == 0) & (self.is_whole | was_withdrawn)
        if not (self.is_whole or self._describes_items or "available" in new.columns):
            is_withdrawn = was_withdrawn  # A price alone puts nothing on sale.
        is_withdrawn = np.where(self._is_newer(WITHDRAWN, old_rows), was_withdrawn, is_withdrawn)
        columns: dict[str, Column] = {}
        changed: dict[str, Any] = {WITHDRAWN: is_withdrawn != was_withdrawn}
        for name in dict.fromkeys(chain(new.columns, old.columns, old.changed_at)):
            if name != WITHDRAWN:
                before = old.columns[name].digests()[old_rows] if name in old.columns else 0
                if column := self._column(name, rows, old_rows):
                    columns[name] = column
                changed[name] = before != (column.digests() if column else np.zeros(len(rows)))
                if name in old.columns:  # Or the whole old feed would be resident by the end.
                    release(old.columns[name])
        columns[WITHDRAWN] = NumberColumn("flag", is_withdrawn.astype(np.float64))

        changed_at = {
            name: np.where(mask, np.uint32(stamp), _stamps(old, name)[old_rows])
            for name, mask in changed.items()
        }
        item_ids = new.item_ids
        if len(absent):
            item_ids = item_ids.extended(old.item_ids.names(absent))
        first_whole = old.whole_since or (stamp if self.is_whole else None)
        return Feed(item_ids, columns, stamp, first_whole, changed_at)

    def describe(self, merged: Feed, model_ids: Names) -> FeedChanges:
        """`model_ids` are the items that visitors have clicked, in a version or a log."""
        old, size = self.old, len(self.new.item_ids)
        old_rows, in_model = old.item_ids.match(merged.item_ids), model_ids.match(merged.item_ids)
        is_known, is_product = (old_rows > 0) | (in_model > 0), np.zeros(len(model_ids), bool)
        if group := merged.columns.get("group"):  # The log may name the variants' product.
            by_group = np.isin(group.digests(), model_ids.hashes)
            is_product[model_ids.order] = np.isin(model_ids.hashes, group.digests())
            is_known |= by_group
        was_listed = is_known & ~old.withdrawn()[old_rows]
        was_on_sale, is_listed = is_known & old.on_sale()[old_rows], ~merged.withdrawn()
        # Until the first whole feed, the model's items are listed even if no feed has them.
        unfed = (np.bincount(in_model, minlength=len(model_ids)) == 0) & ~is_product
        listed_unfed = int(unfed.sum()) if old.whole_since is None else 0
        lost_unfed = listed_unfed if self.is_whole else 0
        touched = {
            name: (stamps == merged.stamp) & was_listed & is_listed
            for name, stamps in merged.changed_at.items()
            if name != WITHDRAWN
        }
        lacking = merged.columns.keys() - self.new.columns.keys() - {WITHDRAWN}
        lacking = {name for name in lacking if not self._outdates(name)}
        changes = FeedChanges(
            items=size - 1,
            known=_count(is_known[:size]),
            added=_count(is_listed & ~was_listed),
            changed=_count(np.any([np.zeros(len(is_known), bool), *touched.values()], 0)),
            withdrawn=_count(was_listed & ~is_listed) + lost_unfed,
            sold_out=_count(was_on_sale & is_listed & ~merged.on_sale()),
            on_sale_before=_count(was_on_sale) + listed_unfed,
            on_sale=_count(merged.on_sale()) + listed_unfed - lost_unfed,
            changed_attributes={name: n for name, it in touched.items() if (n := _count(it))},
            kept_attributes=sorted(lacking) if self.is_whole else [],
            changed_kinds={
                name: column.kind
                for name, column in merged.columns.items()
                if name in old.columns and old.columns[name].kind != column.kind
            },
        )
        lost = _count(was_on_sale & ~merged.on_sale()) + lost_unfed
        changes.mismatch, changes.loss = self._mismatch(changes, model_ids), _loss(changes, lost)
        return changes

    @property
    def _describes_items(self) -> bool:
        return bool(self.new.columns.keys() & {"title", "description", "categories"})

    def _mismatch(self, changes: FeedChanges, model_ids: Names) -> str | None:
        if not self.is_whole and (reason := misfit(self.old, self.new)):
            return reason
        modelled = len(model_ids) - 1
        # A small partial file that describes its items is a launch, in which every id is new.
        most_in_launch = max(modelled // 2, FEW_ROWS) if self._describes_items else FEW_ROWS
        is_launch = not self.is_whole and changes.items <= most_in_launch
        if not is_launch and changes.known < MIN_SHARE_KNOWN * min(changes.items, modelled):
            [ours], [theirs] = model_ids.names([1]), self.new.item_ids.names([1])
            return (
                f"{changes.known:,} of its {changes.items:,} ids, such as {theirs!r}, are "
                f"among the model's {modelled:,}, such as {ours!r}. If another column has those "
                "ids, name it with --items-column item=COLUMN."
            )
        return None

    def _column(self, name: str, rows: Items, old_rows: Items) -> Column | None:
        new, old = self.new.columns.get(name), self.old.columns.get(name)
        if new is None and old and self._outdates(name):
            new = blank(old.kind, len(self.new))
        if new is None:
            return old and _gathered(old, old_rows, old, 0 * rows)
        new = in_kind_of(old, new, len(self.new))
        kept = old_rows * (
            (rows == 0) | self._is_newer(name, old_rows) | self._is_silent(name, rows, old_rows)
        )
        if old is None or (old.kind != new.kind and self.is_whole):
            return _gathered(new, rows, new, 0 * rows)
        if old.kind != new.kind:
            kind: Kind = "list" if "list" in (old.kind, new.kind) else "text"
            old, new = _as_kind(old, kind, len(self.old)), _as_kind(new, kind, len(self.new))
        if 2 * np.count_nonzero(kept) > len(rows):  # Start from the one that gives more rows.
            return _gathered(old, kept, new, rows * (kept == 0))
        return _gathered(new, rows, old, kept)

    def _outdates(self, name: str) -> bool:
        """Whether this attribute, which the file lacks, explained a value that it replaces."""
        if name == IGNORES_STOCK:
            return self.is_whole and "available" in self.new.columns
        return name in ("regular_price", "sale_price") and "price" in self.new.columns

    def _is_silent(self, name: str, rows: Items, old_rows: Items) -> Array | bool:
        """The rows for which the file has this column, but cannot know the value."""
        old, new = self.old, self.new
        if name == VARIANT_IDS and not self.is_whole and not gives_offers(new):
            return name in old.columns
        if name != "available":
            return False
        ignored_stock: Array = old.rows_where(IGNORES_STOCK, True)[old_rows]
        if IGNORES_STOCK in new.columns:  # Without the stock, only a change of status is news.
            is_unknown: Array = new.columns[name].digests()[rows] == 0
            return is_unknown & ~ignored_stock
        return ignored_stock & (not self.is_whole and not new.overrules_stock)

    def _is_newer(self, name: str, old_rows: Items) -> Array:
        read_at = self.old.stamp if self.read_at is None else self.read_at
        return (_stamps(self.old, name)[old_rows] > read_at) & (old_rows > 0)


def _loss(changes: FeedChanges, lost: int) -> str | None:
    if lost > MAX_SHARE_LOST * changes.on_sale_before:
        return (
            f"It would withdraw or sell out {lost:,} of the {changes.on_sale_before:,} items on "
            "sale. Was the export cut short, or is it meant to be --partial?"
        )
    return None if changes.on_sale else f"None of its {changes.items:,} items is available."


def _gathered(column: Column, rows: Items, other: Column, other_rows: Items) -> Column:
    return column.gathered(rows, other, other_rows)  # type: ignore[arg-type]


def _as_kind(column: Column, kind: Kind, items: int) -> Column:
    """For an attribute that one file gives as numbers, say, and another as text."""
    if column.kind == kind:
        return column
    values: Iterable[Value | None] = (column[row] for row in range(1, items + 1))
    texts = [None if value is None else str(value) for value in values]
    return make_column(kind, [[text] if text and kind == "list" else text for text in texts])


def _stamps(feed: Feed, name: str) -> Array:
    return feed.changed_at.get(name, np.zeros(len(feed.item_ids), np.uint32))


def _count(mask: Array) -> int:
    return int(np.count_nonzero(mask[1:]))

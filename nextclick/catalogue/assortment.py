"""The catalogue in one version's indices, which go on past its items to those that it lacks."""

from collections.abc import Sequence
from copy import copy
from typing import Self

import numpy as np

from model_store.arrays import Items, resized
from model_store.feed import WITHDRAWN
from model_store.tables import Tables
from nextclick.catalogue.catalogue import Catalogue
from nextclick.catalogue.item_columns import ItemColumns
from nextclick.catalogue.likeness import Likeness
from nextclick.catalogue.stand_ins import StandIns

ROOM_TO_GROW = 4096
MAX_JOURNAL = 100_000


class Assortment:
    """It is made from the feed alone, in any thread; `update` then takes in the live changes."""

    def __init__(self, tables: Tables, catalogue: Catalogue) -> None:
        self.catalogue, self._known = catalogue, tables.item_ids
        feed = catalogue.feed
        self._item_of_row = item_of_row = self._known.match(feed.item_ids)
        unknown = np.flatnonzero(item_of_row == 0)[1:]
        item_of_row[unknown] = len(self._known) + np.arange(len(unknown))
        self._first_unfed = self.size = len(self._known) + len(unknown)
        self._unfed_ids: list[str] = []
        """The items that only live changes have named."""
        self._unfed: dict[str, int] = {}

        self.columns = ItemColumns(tables, catalogue, item_of_row, self.size)
        self.stand_ins = StandIns(tables, self.columns)
        self.likeness = Likeness(tables, self.columns, self.stand_ins)
        self._is_withdrawn_in_feed = feed.withdrawn()
        self.on_sale = feed.on_sale()[self.columns.row_of]
        # A product whose variants the feed lists is offered through them.
        self.on_sale[(self.columns.row_of == 0) & (self.stand_ins.group_of > 0)] = False
        self.on_sale[0] = False

        self.journal: list[int] = []
        """The items of the latest updates, from which cached filters catch up."""
        self.updates = 0

    def indices(self, item_ids: Sequence[str]) -> Items:
        items = self._known.indices(item_ids)
        if self.size > len(self._known) and not items.all():
            missing = np.flatnonzero(items == 0)
            others = [item_ids[place] for place in missing.tolist()]
            fed = self._item_of_row[self.catalogue.feed.item_ids.indices(others)]
            items[missing] = fed | [self._unfed.get(item_id, 0) for item_id in others]
        return items

    def names(self, items: list[int]) -> list[str]:
        """The empty string for 0 and below."""
        if self.size == len(self._known) or max(items, default=0) < len(self._known):
            return self._known.names(items)
        indices = np.array(items).clip(0)
        known = self._known.names(indices * (indices < len(self._known)))
        fed = self.catalogue.feed.item_ids.names(self.columns.row_of[indices])
        return [
            name or fed_name
            if item < self._first_unfed
            else self._unfed_ids[item - self._first_unfed]
            for item, name, fed_name in zip(items, known, fed, strict=True)
        ]

    def update(self, item_ids: Sequence[str]) -> None:
        """Take in the catalogue's live changes to these items."""
        catalogue, feed = self.catalogue, self.catalogue.feed
        for item_id, item in zip(item_ids, self.indices(item_ids).tolist(), strict=True):
            item = item or self._unfed.get(item_id) or self._add(item_id)
            row = self.columns.row_of.item(item)
            live = catalogue.live_fields(item_id, row)
            exists = item < self._first_unfed or bool(live)
            is_withdrawn = live.pop(WITHDRAWN, self._is_withdrawn_in_feed[row])
            available = live.pop("available", feed.value("available", row))
            self.on_sale[item] = exists and not is_withdrawn and available is not False
            if self.columns.set_live(item, live) & {"group", "categories"}:
                self.stand_ins.update(item)
            self.journal.append(item)
        self.updates += len(item_ids)
        if len(self.journal) > 2 * MAX_JOURNAL:
            del self.journal[:-MAX_JOURNAL]

    def is_withdrawn(self, item: int) -> bool:
        return self.catalogue.is_withdrawn(self.names([item])[0], self.columns.row_of.item(item))

    def for_replay(self) -> Self:
        """The version's own items, all on sale and each scored for itself, as a log names them."""
        twin = copy(self)
        twin.on_sale = np.zeros_like(self.on_sale)
        twin.on_sale[1 : len(self._known)] = True
        twin.stand_ins, twin.journal, twin.updates = self.stand_ins.without_followers(), [], 0
        return twin

    def _add(self, item_id: str) -> int:
        if self.size == len(self.on_sale):
            room = self.size + max(ROOM_TO_GROW, len(self._unfed))
            self.on_sale = resized(self.on_sale, room)
            self.columns.grow(room)
            self.stand_ins.grow(room)
        self._unfed[item_id] = item = self.size
        self._unfed_ids.append(item_id)
        self.size += 1
        return item

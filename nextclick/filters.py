"""Stock, conditions and candidates, resolved once into the items that a list may hold."""

from threading import Lock
from time import monotonic

import numpy as np

from model_store.arrays import Array, Items, holds, sorted_once
from nextclick.catalogue.assortment import Assortment
from nextclick.catalogue.conditions import Condition, passing, select
from nextclick.retrieval.allowed import Allowed

CACHED_SETS = 256
CACHED_ITEMS = 2**27
"""With each cached set a GPU keeps a number for every item, so this caps sets times items."""
CACHED_MEMBERS = 2**20
"""With each cached set a CPU may keep a 32-byte code for every member, so the sets may together
hold this many members, plus twice the number of items."""
CACHED_LEADERS, MAX_FOLLOWERS = 4096, 1024
REBUILD_PAUSE_AN_ITEM, MAX_REBUILD_PAUSE = 4e-6, 0.4
"""In a stream of changes a set is rebuilt only after this many seconds, since that takes time in
proportion to its size. Until then an item can leave the set, but none can join."""
MAX_SHARE_GONE = 0.01

Conditions = tuple[Condition, ...]


class Eligible:
    """The items that pass one filter."""

    def __init__(self, assortment: Assortment, items: Items) -> None:
        self.items, self._stand_ins = items, assortment.stand_ins
        leaders = self._stand_ins.scored_as[items]
        self.reserves = items[leaders == 0]
        """Those that the model cannot score. They only fill a short list."""
        if self._stand_ins.has_followers:
            leaders = sorted_once(leaders[leaders > 0])
        else:
            leaders = leaders[leaders > 0] if len(self.reserves) else items
        self.allowed = Allowed(leaders, len(leaders) == self._stand_ins.scorable)
        """The items whose scores these get."""
        self.gone: set[int] = set()
        """Those that have ceased to pass since the set was made."""
        self.is_outdated = False
        self.updates, self.revision = assortment.updates, self._stand_ins.revision
        self.rebuild_at = monotonic() + min(REBUILD_PAUSE_AN_ITEM * len(items), MAX_REBUILD_PAUSE)
        self._sharing: dict[int, list[tuple[int, float]]] = {}

    def has(self, item: int) -> bool:
        place = self.items.searchsorted(np.int32(item))
        return bool(place < len(self.items) and self.items[place] == item)

    def sharing_score_of(self, leader: int) -> list[tuple[int, float]]:
        """The eligible items that get this one's score, each with what is taken off it."""
        if leader not in self._sharing:
            if len(self._sharing) >= CACHED_LEADERS:
                self._sharing = {}
            followers, penalties = self._stand_ins.followers(leader)
            items, penalties = np.insert(followers, 0, leader), [0.0, *penalties]
            pairs = zip(items.tolist(), penalties, holds(self.items, items), strict=True)
            eligible = sorted((pair[:2] for pair in pairs if pair[2]), key=lambda pair: pair[1])
            return self._sharing.setdefault(leader, eligible[:MAX_FOLLOWERS])
        return self._sharing[leader]


class Filters:
    def __init__(self, assortment: Assortment) -> None:
        self._assortment = assortment
        self._cached: dict[Conditions, Eligible] = {}
        self._cache_size = min(CACHED_SETS, CACHED_ITEMS // assortment.size + 1)
        self._lock = Lock()

    def eligible(self, conditions: Conditions, candidates: Items | None = None) -> Eligible:
        assortment = self._assortment
        if candidates is not None:
            items = sorted_once(candidates)
            return Eligible(assortment, items[self._on_sale_and_passing(conditions, items)])
        with self._lock:
            found = self._cached.pop(conditions, None)
            if found and found.updates != assortment.updates:
                found = self._caught_up(found, conditions)
            if found is None or (found.is_outdated and monotonic() >= found.rebuild_at):
                found = Eligible(assortment, select(assortment, conditions))
                self._make_room()
            self._cached[conditions] = found  # It goes last, so that the longest unused is first.
            return found

    def forget(self) -> None:
        """Make the next sets afresh, so that they are exact."""
        with self._lock:
            self._cached.clear()

    def _caught_up(self, eligible: Eligible, conditions: Conditions) -> Eligible | None:
        """Test only the items that have changed. None if it is cheaper to start afresh."""
        assortment = self._assortment
        behind = assortment.updates - eligible.updates
        if behind > min(len(assortment.journal), len(eligible.items)):
            return None
        changed = np.array(assortment.journal[-behind:], np.int32)
        passes, passed = (
            self._on_sale_and_passing(conditions, changed),
            holds(eligible.items, changed),
        )
        eligible.gone.difference_update(changed[passes].tolist())
        eligible.gone.update(changed[passed & ~passes].tolist())
        eligible.updates = assortment.updates
        eligible.is_outdated |= bool(
            (passes & ~passed).any()
            or len(eligible.gone) > MAX_SHARE_GONE * len(eligible.items)
            or eligible.revision != assortment.stand_ins.revision
        )
        return eligible

    def _on_sale_and_passing(self, conditions: Conditions, items: Items) -> Array:
        return self._assortment.on_sale[items] & passing(self._assortment, conditions, items)

    def _make_room(self) -> None:
        cached, room = self._cached, CACHED_MEMBERS + 2 * self._assortment.size
        while (
            len(cached) >= self._cache_size or sum(len(it.items) for it in cached.values()) > room
        ):
            del cached[next(iter(cached))]

"""A click log in memory: every session's clicks, end to end."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import repeat
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from nextclick.actions import Action
from nextclick.events import Event

CLICK_COLUMNS = "clicks", "times", "some_times", "senders", "kinds"
"""The fields of `Sessions` that have an entry for each click."""


@dataclass(frozen=True)
class Sessions:
    """Sessions in the order of their last click, and each one's clicks oldest first."""

    item_ids: Sequence[str]
    """The shop's id for each code in `clicks`."""
    clicks: NDArray[np.int32]
    offsets: NDArray[np.int64]
    """Session s is `clicks[offsets[s]:offsets[s + 1]]`."""
    times: NDArray[np.float64] | None = None
    """Epoch seconds of each click, if the log has times."""
    kinds: NDArray[np.integer] | None = None
    """Each click's place in `type_names`, if the log has types."""
    type_names: Sequence[str | None] = ()
    some_times: NDArray[np.float64] | None = None
    """In place of `times`, if only some files have dates. The others' clicks have -inf."""
    senders: NDArray[np.uint64] | None = None
    """A digest of the session id of each click that the service exported, and 0 for the others."""
    event_types: list[str] | None = None
    """The types that these clicks have, if the log has types."""
    actions: Mapping[str, Action] = field(default_factory=dict)
    """The shop's own words for actions, with which the log was read."""
    orders: Sessions | None = None
    """The log's purchases, with an order for each session and `item_ids` of their own.

    They are those of the whole log as it was read, whichever clicks are kept afterwards.
    """
    unconfirmed: frozenset[str] = frozenset()
    """The items that occur only in the service's exports, where any visitor can put an id."""
    reading: dict[str, Any] = field(default_factory=dict)
    """How the log was read, as `inspect --json` prints it."""

    @classmethod
    def from_lists(cls, sessions: Iterable[Sequence[str]]) -> Self:
        codes: dict[str, int] = {}
        clicks: list[int] = []
        offsets = [0]
        for session in sessions:
            clicks.extend(codes.setdefault(item_id, len(codes)) for item_id in session)
            offsets.append(len(clicks))
        return cls(list(codes), np.array(clicks, np.int32), np.array(offsets, np.int64))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __iter__(self) -> Iterator[list[str]]:
        for start, end in zip(self.offsets[:-1], self.offsets[1:], strict=True):
            yield [self.item_ids[code] for code in self.clicks[start:end].tolist()]

    def events(self) -> Iterator[list[Event]]:
        """Each session as the service would hold it."""
        for part in map(slice, self.offsets[:-1], self.offsets[1:], strict=True):
            item_ids = [self.item_ids[code] for code in self.clicks[part].tolist()]
            types: Iterable[str | None] = repeat(None)
            times: Iterable[int | None] = repeat(None)
            if self.kinds is not None:
                types = [self.type_names[kind] for kind in self.kinds[part].tolist()]
            if self.times is not None:
                times = np.rint(self.times[part] * 1e6).astype(np.int64).tolist()
            yield list(map(Event, item_ids, types, times, strict=False))

    @cached_property
    def lengths(self) -> NDArray[np.int64]:
        return np.diff(self.offsets)

    @cached_property
    def session_of_click(self) -> NDArray[np.int32]:
        return np.repeat(np.arange(len(self), dtype=np.int32), self.lengths)

    @cached_property
    def visitors(self) -> NDArray[np.int32]:
        """For each session, the number of its visitor's last one.

        Whoever sends events chooses their times, and so how many sessions one id is cut into. All
        of those count as one visitor. In the shop's own files, each session counts as one.
        """
        visitors = np.arange(len(self), dtype=np.int32)
        if self.senders is not None:
            senders = np.maximum.reduceat(self.senders, self.offsets[:-1])
            sent = np.flatnonzero(senders)[::-1]
            _, last, group = np.unique(senders[sent], return_index=True, return_inverse=True)
            visitors[sent] = sent[last[group]]
        return visitors

    @property
    def visitor_of_click(self) -> NDArray[np.int32]:
        return self.visitors[self.session_of_click]

    @property
    def is_last_visit(self) -> NDArray[np.bool_]:
        """Marks one session for each visitor."""
        return np.equal(self.visitors, np.arange(len(self)))

    @property
    def dates(self) -> NDArray[np.float64] | None:
        """`times` or, failing that, `some_times`."""
        return self.some_times if self.times is None else self.times

    @cached_property
    def depth_of_click(self) -> NDArray[np.int32]:
        """How many clicks of its session come before each."""
        starts = np.repeat(self.offsets[:-1], self.lengths)
        return (np.arange(len(self.clicks)) - starts).astype(np.int32)

    @cached_property
    def clicks_per_item(self) -> NDArray[np.int64]:
        return np.bincount(self.clicks, minlength=len(self.item_ids))

    @cached_property
    def times_clicked_before(self) -> NDArray[np.int32]:
        """For each click, how many earlier clicks of its visitor are on the same item."""
        keys = self.visitor_of_click.astype(np.int64) << 32 | self.clicks
        order = np.argsort(keys, kind="stable")
        keys = keys[order]
        counts = np.empty(len(keys), np.int32)
        counts[order] = np.arange(len(keys)) - keys.searchsorted(keys)
        return counts

    @property
    def item_count(self) -> int:
        """Of those clicked."""
        return int(np.count_nonzero(self.clicks_per_item))

    @property
    def usable_count(self) -> int:
        """Of the sessions with something to predict."""
        return int(np.count_nonzero(self.lengths > 1))

    @property
    def usable_visitors(self) -> int:
        """How many visitors those sessions have."""
        return len(np.unique(self.visitors[self.lengths > 1]))

    @property
    def example_count(self) -> int:
        """Every click but a session's first is the target of one example."""
        return len(self.clicks) - len(self)

    def keep_clicks(self, kept: NDArray[np.bool_]) -> Self:
        """The marked clicks only; a session left empty goes too."""
        lengths = np.bincount(self.session_of_click[kept], minlength=len(self))
        offsets = np.concatenate([[0], np.cumsum(lengths[lengths > 0])])
        columns = {name: getattr(self, name) for name in CLICK_COLUMNS}
        kept_of = {name: column[kept] for name, column in columns.items() if column is not None}
        return replace(self, offsets=offsets, **kept_of)

    def keep_sessions(self, kept: NDArray[np.bool_]) -> Self:
        return self.keep_clicks(kept[self.session_of_click])

    def split(self, at: int) -> tuple[Self, Self]:
        """The first `at` sessions, and the later ones."""
        earlier = np.arange(len(self)) < at
        return self.keep_sessions(earlier), self.keep_sessions(~earlier)

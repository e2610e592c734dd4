"""From clicks in the order of a file to sessions in the order of time."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from numpy.typing import NDArray

from training.logs.times import EARLIEST
from training.sessions import Sessions


@dataclass(frozen=True)
class Clicks:
    """One entry a click in each array, grouped by session and oldest first within each."""

    session: NDArray[np.uint64]
    sender: NDArray[np.uint64]
    """See `Sessions.senders`. Cutting at pauses leaves it as it is."""
    item: NDArray[np.int32]
    seconds: NDArray[np.float64]
    """Minus infinity in a file without times, which thus counts as older than the others."""
    row: NDArray[np.uint32]
    """The click's place among all the rows read, which orders clicks that have the same time."""
    kind: NDArray[np.int32]
    """The event type's code; 0 if it has none."""
    order: NDArray[np.int32]
    """The code of the order that it belongs to; 0 if there is none."""

    def __getitem__(self, kept: NDArray[np.bool_]) -> Self:
        return self if kept.all() else self.taken(kept)

    def taken(self, at: NDArray[np.bool_ | np.integer]) -> Self:
        return type(self)(*(getattr(self, field.name)[at] for field in fields(self)))

    def lengths(self) -> NDArray[np.int64]:
        starts = np.flatnonzero(self.session[1:] != self.session[:-1]) + 1
        lengths = np.diff(starts, prepend=0, append=len(self.session))
        return lengths[lengths > 0]

    def cut_at_gaps(self, cuttable: NDArray[np.bool_], gap_seconds: float) -> None:
        """Start a new session at each cuttable click that follows a longer pause."""
        with np.errstate(invalid="ignore"):
            idle = cuttable[1:] & (np.diff(self.seconds) > gap_seconds)
        self.session[1:] = np.cumsum(idle | (self.session[1:] != self.session[:-1]))
        self.session[:1] = 0

    def as_sessions(self, item_ids: NDArray[np.object_], types: list[str]) -> Sessions:
        """Order the sessions by their last click, and number the items as they first appear."""
        lengths = self.lengths()
        ends = np.cumsum(lengths)
        order = np.lexsort((self.row[ends - 1], self.seconds[ends - 1]))
        offsets = np.concatenate([[0], np.cumsum(lengths[order])])
        at = np.repeat(ends[order] - offsets[1:], lengths[order])
        at += np.arange(len(at))

        items = self.item[at]
        first_click = np.full(len(item_ids), len(items))
        np.minimum.at(first_click, items, np.arange(len(items)))
        by_appearance = np.argsort(first_click)
        clicked = by_appearance[: np.count_nonzero(first_click < len(items))]
        dated = self.seconds >= EARLIEST
        mixed = dated.any() and not dated.all()
        return Sessions(
            item_ids=item_ids[clicked].tolist(),
            clicks=np.argsort(by_appearance).astype(np.int32)[items],
            offsets=offsets,
            times=self.seconds[at] if np.isfinite(self.seconds).all() and not mixed else None,
            kinds=self.kind[at] if types else None,
            type_names=[None, *types],
            some_times=np.where(dated, self.seconds, -np.inf)[at] if mixed else None,
            senders=self.sender[at] if self.sender.any() else None,
        )

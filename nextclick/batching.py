"""Shape waiting sessions into model runs."""

from collections.abc import Iterator, Sequence

import numpy as np

from nextclick.tables import Items

MAX_BATCH = 64
RUN_COST = 48
"""The fixed cost of a run on a CPU, in clicks: less padding than this is not worth a split."""
DEVICE_BATCHES = (1, 8, MAX_BATCH)
DEVICE_LENGTHS = (8,)
"""With the model's cap, the only shapes that a GPU sees, so that all can be warmed."""


def split_by_length(lengths: Sequence[int], whole: bool) -> Iterator[slice]:
    """Cut rising lengths into runs, so that long sessions do not make short ones pay for padding.

    With `whole`, as on a GPU, only the limit on a batch's size cuts.
    """
    pending = [(start, start + MAX_BATCH) for start in range(0, len(lengths), MAX_BATCH)]
    while pending:
        start, end = pending.pop()
        end = min(end, len(lengths))
        savings = (
            (cut - start) * (lengths[end - 1] - lengths[cut - 1]) for cut in range(start, end)
        )
        saved, cut = max(zip(savings, range(start, end), strict=True))
        if saved > RUN_COST and not whole:
            pending += [(start, cut), (cut, end)]
        else:
            yield slice(start, end)


def bucket(size: int, buckets: Sequence[int]) -> int:
    return next(bound for bound in buckets if bound >= size)


def each_once(items: Items) -> Items:
    """Each row sorted, with 0 in place of its repeats."""
    items = np.sort(items)
    items[:, 1:] *= items[:, 1:] != items[:, :-1]
    return items


def pad(sessions: Sequence[list[int]], rows: int, length: int) -> Items:
    """[rows, length], padded on the left; spare rows repeat the first session."""
    padded = [[0] * (length - len(session)) + session for session in sessions]
    return np.array(padded + padded[:1] * (rows - len(padded)), np.int32)

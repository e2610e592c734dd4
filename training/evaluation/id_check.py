"""The gate's check that a log calls its items what the live version calls them."""

import re
from collections.abc import Container

import numpy as np

from model_store import Check, Manifest
from model_store.tables import Tables
from training.evaluation.checks import DAY, LATEST_SESSIONS, MIN_SESSIONS, latest_of
from training.sessions import Sessions
from training.sessions.cutoff import Mask, unseen_sessions

MIN_KNOWN_SHARE, MIN_MIXED_SHARE = 0.1, 0.01
MAX_RESPELT_SHARE = 0.1
POPULAR_ITEMS = 20_000
"""Only this many of the live version's ids are looked for in other spellings."""
CLICKS_DUE, MIN_ITEMS_DUE = 5, 10
"""An item that was due this many clicks does not go without any by chance."""
WORD_OR_NUMBER = re.compile(r"[^\W\d_]+|\d+")

type Parts = tuple[str, ...]


def check_item_ids(log: Sessions, known: Container[str], live: Tables, manifest: Manifest) -> Check:
    """A range that turns over brings unknown ids too, so each fault here asks for more."""
    is_known = np.array([item_id in known for item_id in log.item_ids])
    latest = latest_of(log)
    share = is_known[latest.clicks].mean()
    unknown = latest.keep_clicks(~is_known[latest.clicks])
    detail = f"The live version knows the items of {share:.0%} of the latest clicks."
    if share >= 1 - MAX_RESPELT_SHARE:
        return Check.judged("item ids", True, detail)

    originals = _superseded(_originals(unknown, live), latest)
    if unknown.clicks_per_item[list(originals)].sum() > MAX_RESPELT_SHARE * len(latest.clicks):
        code, original = next(iter(originals.items()))
        fault = f" Ids are spelt differently: {log.item_ids[code]!r} was {original!r}."
    elif (share < MIN_KNOWN_SHARE and not _are_mixed(log, is_known[log.clicks])) or (
        share < 1 / 2 and _popular_items_vanish(log, unknown.item_count, live, manifest)
    ):
        fault = f" Are ids such as {log.item_ids[unknown.clicks[-1]]!r} spelt differently?"
    else:
        fault = ""
    return Check.judged("item ids", not fault, detail + fault)


def _originals(unknown: Sessions, live: Tables) -> dict[int, str]:
    """For the code of each id that is a known one in another spelling, that known id.

    Spellings differ in case, punctuation or leading zeros, or one has a prefix or a suffix.
    """
    popular = np.argsort(-live.popularity)[: min(POPULAR_ITEMS, np.count_nonzero(live.popularity))]
    whole = {_parts(item_id): item_id for item_id in live.item_ids.names(popular.astype(np.int32))}
    shortened = {end: item_id for parts, item_id in whole.items() for end in _ends(parts)}
    found = {}
    for code in np.flatnonzero(unknown.clicks_per_item).tolist():
        parts = _parts(unknown.item_ids[code])
        matches = [*map(whole.get, _ends(parts)), shortened.get(parts)]
        if original := next(filter(None, matches), None):
            found[code] = original
    return found


def _superseded(originals: dict[int, str], log: Sessions) -> dict[int, str]:
    """Those whose old spelling stops where the new one starts.

    A new variant's id is like its product's too, but the product goes on being clicked.
    """
    first, last = np.full(len(log.item_ids), len(log)), np.full(len(log.item_ids), -1)
    np.minimum.at(first, log.clicks, log.session_of_click)
    np.maximum.at(last, log.clicks, log.session_of_click)
    last_of = {log.item_ids[code]: last[code] for code in np.flatnonzero(last >= 0).tolist()}
    return {code: old for code, old in originals.items() if last_of.get(old, -1) <= first[code]}


def _parts(item_id: str) -> Parts:
    return tuple(part.lstrip("0") for part in WORD_OR_NUMBER.findall(item_id.casefold()))


def _ends(parts: Parts) -> list[Parts]:
    """Each beginning and each ending, the longest first."""
    return [end for size in range(len(parts), 0, -1) for end in (parts[-size:], parts[:size])]


def _are_mixed(log: Sessions, is_known: Mask) -> bool:
    """When a range turns over, visitors click old and new items in one session."""
    some, every = (each.reduceat(is_known, log.offsets[:-1]) for each in (np.maximum, np.minimum))
    mixed, new = (len(np.unique(log.visitors[which])) for which in (some & ~every, ~every))
    return mixed > MIN_MIXED_SHARE * new


def _popular_items_vanish(log: Sessions, new_ids: int, live: Tables, manifest: Manifest) -> bool:
    """Whether most of what was popular at the cutoff gets no click at all just after it.

    Demand fades, and ids change at a stroke, with a new one for each that goes. This also tells
    of new ids that are unlike the old.
    """
    later, cutoff = log.keep_sessions(unseen_sessions(log, manifest.data)), manifest.data.cutoff
    if cutoff is None or later.times is None:
        return False
    next_day = later.visitor_of_click[later.times < cutoff.timestamp() + DAY]
    if len(np.unique(next_day)) < MIN_SESSIONS:
        return False
    sample = latest_of(later.split(LATEST_SESSIONS)[0])
    due = np.flatnonzero(live.popularity * len(sample.clicks) >= CLICKS_DUE)
    clicked = live.item_ids.indices(later.item_ids)[later.clicks_per_item > 0]
    gone = len(np.setdiff1d(due, clicked))
    return len(due) >= MIN_ITEMS_DUE and len(due) / 2 < gone <= new_ids

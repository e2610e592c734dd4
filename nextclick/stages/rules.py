"""Stage 3: the shop's rules, applied to scored items."""

from collections.abc import Sequence, Sized

from nextclick.filters import Eligible
from nextclick.options import ListOptions
from nextclick.stages.values import ItemList, Request

SPARE = 4
MAX_DEPTH = 25_000


def excluded_ids(clicks: Sequence[str], options: ListOptions) -> Sequence[str]:
    """The items that this session's list may not hold."""
    if options.exclude_seen == "none":
        return options.exclude
    return [*options.exclude, *(clicks if options.exclude_seen == "all" else clicks[-1:])]


def depth_needed(options: ListOptions, excluded: Sized, eligible: Eligible) -> int:
    """How many scored items are nearly always enough for k to be left after the rules."""
    return options.k + len(excluded) + min(len(eligible.gone), SPARE)


def deepen(request: Request, ruled: ItemList) -> bool:
    """If the rules have left too few items, and more can be scored, ask for those."""
    if len(ruled.items) >= request.options.k or not ruled.is_cut or request.depth >= MAX_DEPTH:
        return False
    request.depth = min(8 * request.depth, MAX_DEPTH)
    return True


def apply_rules(request: Request, scored: ItemList) -> ItemList:
    unwanted = request.excluded.intersection(scored.items)
    if request.eligible.gone:
        unwanted |= request.eligible.gone.intersection(scored.items)
    if not unwanted:
        return scored
    items, scores = scored.items.copy(), scored.scores.copy()
    for item in unwanted:
        place = items.index(item)
        del items[place], scores[place]
    return ItemList(items, scores, scored.source, scored.is_cut)

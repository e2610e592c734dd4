"""Stage 3: the shop's rules, applied to scored items."""

from collections.abc import Sequence, Sized

from nextclick.options import ListOptions
from nextclick.stages.values import ItemList, Request


def excluded_ids(clicks: Sequence[str], options: ListOptions) -> Sequence[str]:
    """The items that this session's list may not hold."""
    if options.exclude_seen == "none":
        return options.exclude
    return [*options.exclude, *(clicks if options.exclude_seen == "all" else clicks[-1:])]


def depth_needed(options: ListOptions, excluded: Sized) -> int:
    """How many scored items are enough for k to be left after the rules."""
    return options.k + len(excluded)


def apply_rules(request: Request, scored: ItemList) -> ItemList:
    unwanted = request.excluded.intersection(scored.items)
    if not unwanted:
        return scored
    items, scores = scored.items.copy(), scored.scores.copy()
    for item in unwanted:
        place = items.index(item)
        del items[place], scores[place]
    return ItemList(items, scores, scored.source)

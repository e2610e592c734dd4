"""Which of a visitor's own items their list leaves out."""

from collections.abc import Sequence

from nextclick.options import ListOptions
from nextclick.query import Query
from nextclick.visitor import Visitor


def excluded_ids(query: Query, visitor: Visitor, options: ListOptions) -> list[str]:
    return [*seen_ids(visitor, options), *options.exclude, *owned_ids(query, visitor, options)]


def seen_ids(visitor: Visitor, options: ListOptions) -> list[str]:
    if options.exclude_seen == "none":
        return []
    return visitor.clicks if options.exclude_seen == "all" else visitor.clicks[-1:]


def owned_ids(query: Query, visitor: Visitor, options: ListOptions) -> list[str]:
    """These are listed in no variant."""
    owned = [*query.taken, *visitor.purchased] if options.exclude_purchased else [*query.taken]
    if options.exclude_carted:
        owned += visitor.carted
        if options.basis == "together":
            owned += cart_of(query, visitor)
    return owned


def cart_of(query: Query, visitor: Visitor) -> Sequence[str]:
    """The items that the request itself names, else the session's cart, else the visit's clicks."""
    named = [each.item_id for each in query.events if not each.microseconds and not each.type]
    return named or visitor.carted or visitor.clicks

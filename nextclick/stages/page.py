"""Stage 4: the part of each list that was asked for, in the shop's ids."""

from collections.abc import Sequence
from itertools import chain, islice

from nextclick.catalogue.assortment import Assortment
from nextclick.results import Recommendations
from nextclick.stages.values import ItemList, Request


def make_pages(
    requests: Sequence[Request], lists: Sequence[ItemList], assortment: Assortment, version: str
) -> list[Recommendations]:
    pages = [each.items[: request.options.k] for request, each in zip(requests, lists, strict=True)]
    # Naming a whole batch's items at once costs little more than naming one page's.
    names = iter(assortment.names(list(chain.from_iterable(pages))))
    return [
        Recommendations(list(islice(names, size)), each.scores[:size], each.source, version)
        for size, each in zip(map(len, pages), lists, strict=True)
    ]

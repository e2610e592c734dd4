"""A page on which to click products and watch the recommendations change.

The page talks to the public routes, as a shop would. All that it needs besides is the titles,
which a shop has and this page has not.
"""

import asyncio
from collections.abc import Sequence
from itertools import chain, compress
from pathlib import Path
from typing import Annotated, Any

from fastapi import Query
from pydantic import Field

from app.api.access import Level, Routes
from app.api.files import add_file, add_files
from app.api.schemas import Input
from app.settings import Settings
from app.worker import Worker
from nextclick import Recommender
from nextclick.ids import MAX_ID_LENGTH

STATIC = Path(__file__).with_name("static")
MAX_ITEMS = 30
# Should a title ever be taken for markup, the browser still runs and fetches nothing.
PAGE_HEADERS = {"Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'"}


class Search(Input):
    text: str = Field(max_length=MAX_ID_LENGTH)


class Lookup(Input):
    ids: list[str] = Field(max_length=MAX_ITEMS)


def page_routes(settings: Settings) -> Routes:
    router = Routes(Level.OPEN, settings)
    add_file(router, "/", STATIC / "index.html", PAGE_HEADERS)
    add_files(router, "/playground/static", set(STATIC.iterdir()) - {STATIC / "index.html"})
    return router


def catalogue_routes(worker: Worker) -> Routes:
    router = Routes(Level.VISITOR, worker.settings, include_in_schema=False)

    @router.get("/playground/search")
    async def search(options: Annotated[Search, Query()]) -> list[dict[str, Any]]:
        recommender = worker.models.live
        found = await asyncio.to_thread(_search, recommender, options.text)
        return _describe(recommender, found)

    @router.get("/playground/items")
    async def items(options: Annotated[Lookup, Query()]) -> list[dict[str, Any]]:
        return _describe(worker.models.live, options.ids)

    @router.get("/playground/model")
    async def model() -> dict[str, Any]:
        recommender = worker.models.live
        return {
            "model": recommender.manifest.model,
            "items": recommender.manifest.data.items,
            "device": recommender.device,
            "synthetic": recommender.manifest.data.synthetic,
        }

    return router


def _search(recommender: Recommender, text: str) -> list[str]:
    """By title, and then by id."""
    found: dict[str, None] = {}
    by_id = (item_id for item_id in recommender.item_ids if text.casefold() in item_id.casefold())
    for item_id in filter(None, chain(recommender.catalogue.search(text), by_id)):
        found[item_id] = None
        if len(found) == MAX_ITEMS:
            break
    return list(found)


def _describe(recommender: Recommender, item_ids: Sequence[str]) -> list[dict[str, Any]]:
    catalogue, known = recommender.catalogue, recommender.assortment.indices(item_ids)
    return [
        {
            "item_id": item_id,
            "title": catalogue.title(item_id) or item_id,
            "categories": catalogue.categories_of(item_id),
        }
        for item_id in compress(item_ids, known)
    ]

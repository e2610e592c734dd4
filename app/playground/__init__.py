"""A page on which to click products and watch the recommendations change.

The page talks to the public routes, as a shop would. All that it needs besides is the titles,
which a shop has and this page has not.
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, FastAPI, Query, params
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

from nextclick import Recommender
from nextclick.ids import MAX_ID_LENGTH

STATIC = Path(__file__).with_name("static")
MAX_ITEMS = 30
# Should a title ever be taken for markup, the browser still runs and fetches nothing.
PAGE_HEADERS = {"Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'"}


def mount(
    app: FastAPI,
    current_recommender: Callable[[], Recommender],
    guards: Sequence[params.Depends] = (),
) -> None:
    """Serve the page at `/`. `guards` protect the catalogue as they do the visitor routes."""
    catalogue_routes = APIRouter(prefix="/playground", dependencies=guards)

    @catalogue_routes.get("/search")
    def search(text: Annotated[str, Query(max_length=MAX_ID_LENGTH)]) -> list[dict[str, Any]]:
        recommender = current_recommender()
        return _describe(recommender, recommender.catalogue.search(text, MAX_ITEMS))

    @catalogue_routes.get("/items")
    def items(ids: Annotated[list[str], Query(max_length=MAX_ITEMS)]) -> list[dict[str, Any]]:
        return _describe(current_recommender(), ids)

    @catalogue_routes.get("/model")
    def model() -> dict[str, Any]:
        recommender = current_recommender()
        return {
            "model": recommender.manifest.model,
            "items": len(recommender.catalogue),
            "device": recommender.device,
            "synthetic": recommender.manifest.data.synthetic,
        }

    @app.get("/", include_in_schema=False)
    def page() -> FileResponse:
        return FileResponse(STATIC / "index.html", headers=PAGE_HEADERS)

    app.include_router(catalogue_routes, include_in_schema=False)
    app.mount("/playground/static", StaticFiles(directory=STATIC))


def _describe(recommender: Recommender, item_ids: Sequence[str]) -> list[dict[str, Any]]:
    catalogue = recommender.catalogue
    return [
        {
            "item_id": item_id,
            "title": catalogue.title(item_id) or item_id,
            "categories": catalogue.categories_of(item_id),
        }
        for item_id in item_ids
        if item_id in catalogue
    ]

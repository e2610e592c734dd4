"""The OpenAPI document, and a page that shows it with nothing from elsewhere."""

from collections.abc import Sequence
from functools import cache
from importlib.metadata import version
from pathlib import Path

import fastapi_offline
import orjson
from fastapi import Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.openapi.utils import get_openapi

from app.api.access import Level, Routes
from app.api.files import add_files
from app.settings import Settings

SWAGGER = Path(fastapi_offline.__file__).with_name("static")
SCRIPT, STYLES, ICON = "swagger-ui-bundle.js", "swagger-ui.css", "favicon.png"


def docs_routes(documented: Sequence[Routes], settings: Settings) -> Routes:
    router = Routes(Level.OPEN, settings, include_in_schema=False)

    @cache
    def document() -> bytes:
        return orjson.dumps(
            get_openapi(
                title="nextclick",
                summary="Send a visitor's clicks; get the items they will want next.",
                version=version("nextclick"),
                routes=[route for routes in documented for route in routes.routes],
            )
        )

    @router.get("/openapi.json")
    async def openapi() -> Response:
        return Response(document(), media_type="application/json")

    @router.get("/docs")
    async def page() -> Response:
        return get_swagger_ui_html(
            openapi_url="/openapi.json",
            title="nextclick",
            swagger_js_url=f"/docs/{SCRIPT}",
            swagger_css_url=f"/docs/{STYLES}",
            swagger_favicon_url=f"/docs/{ICON}",
            swagger_ui_parameters={"validatorUrl": None},  # Or the page would call swagger.io.
        )

    add_files(router, "/docs", [SWAGGER / name for name in (SCRIPT, STYLES, ICON)])
    return router

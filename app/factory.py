"""Puts the web application together."""

from importlib.metadata import version

from fastapi import Depends
from fastapi.routing import APIRoute
from fastapi_offline import FastAPIOffline
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp

from app.api.access import Access
from app.api.dispatcher import Dispatcher
from app.api.routes import admin_routes, visitor_routes
from app.api.status import status_routes
from app.worker import Worker


def create_app(worker: Worker) -> ASGIApp:
    settings, access = worker.settings, Access(worker.settings)
    api = FastAPIOffline(
        title="nextclick",
        summary="Send a visitor's clicks; get the items they will want next.",
        version=version("nextclick"),
        redoc_url=None,
        lifespan=lambda _: worker.running(),
        generate_unique_id_function=lambda route: route.name,
        swagger_ui_parameters={"validatorUrl": None},  # Or the page would call swagger.io.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    routers = visitor_routes(worker), admin_routes(worker)
    for router in (*routers, status_routes(worker)):
        api.include_router(router)
    if settings.playground:
        from app import playground

        playground.mount(api, lambda: worker.releases.live, [Depends(access.guard_visitor)])

    routes = [route for router in routers for route in router.routes if isinstance(route, APIRoute)]
    app = Dispatcher(routes, api, access, settings.max_pending)
    if not settings.cors_origins:
        return app
    return CORSMiddleware(
        app,
        allow_origins=settings.cors_origins,
        allow_methods=["GET", "POST", "DELETE"],
        allow_headers=["authorization"],
        allow_credentials=True,  # sendBeacon always asks for it. The service uses no cookie.
        expose_headers=["retry-after"],
    )

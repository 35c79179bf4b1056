"""Builds the FastAPI application from the routers and the middleware."""

from importlib.metadata import version

from fastapi import APIRouter, FastAPI
from fastapi.routing import iter_route_contexts

from tabyard.api import node, operations, timeline, timeline_export, video
from tabyard.api.admin import keys, projects, providers, usage
from tabyard.api.browsers import routes as browsers
from tabyard.api.errors import handle_errors
from tabyard.api.intake import Intake
from tabyard.api.links import connect, replay, viewer
from tabyard.api.links import files as file_links
from tabyard.api.mcp import route as mcp
from tabyard.api.metrics import Metrics
from tabyard.api.outcomes import Outcomes
from tabyard.api.paths import PlainPaths, root_of
from tabyard.api.profiles import routes as profiles
from tabyard.api.reference import routes as reference
from tabyard.api.runs import routes as runs
from tabyard.api.selenium import routes as selenium
from tabyard.api.services import Services
from tabyard.api.steel import agent_traces, credentials, extensions, quick, sessions, unavailable
from tabyard.api.steel import files as steel_files
from tabyard.api.tools import routes as tools
from tabyard.core.settings import Role

# Matched in this order, so the busiest come first.
ROUTERS: list[APIRouter] = [
    sessions.router,
    connect.router,
    tools.router,
    mcp.router,
    quick.router,
    profiles.router,  # Before the browsers, whose names share a path with its list.
    browsers.router,
    browsers.sandboxes,
    viewer.router,
    credentials.router,
    runs.router,
    timeline.router,
    timeline_export.router,
    agent_traces.router,
    replay.router,
    video.router,
    video.links,
    selenium.router,
    extensions.router,
    unavailable.router,
    steel_files.router,
    file_links.router,
    keys.router,
    projects.router,
    usage.router,
    providers.router,
    operations.router,
    reference.router,
]


def create_app(services: Services, *extra_routers: APIRouter) -> FastAPI:
    app = FastAPI(
        title="Tabyard",
        version=version("tabyard"),
        openapi_url=None,
        redirect_slashes=False,
        # FastAPI's own telemetry records query strings and rejected input, which hold secrets.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.services = services
    app.state.metrics = Metrics(services.jobs)
    app.state.is_stopping = False
    settings = services.settings
    routers = [operations.router] if settings.role is Role.NODE else [*ROUTERS, *extra_routers]
    if settings.role is not Role.GATEWAY and settings.cluster_secret:
        routers.append(node.router)
    for router in routers:
        app.include_router(router)
    handle_errors(app)

    roots = {root_of(getattr(route.original_route, "path", "")) for route in iter_route_contexts(app.routes)}
    # The last one added is the first to see a request.
    app.add_middleware(Intake, services.settings)
    app.add_middleware(PlainPaths, services.settings.public_url, roots)
    app.add_middleware(Outcomes, app.state.metrics)
    return app

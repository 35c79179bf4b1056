"""What the process that `Forked` copies has done already.

The shared server is no fork, so it proves what is skipped or cheapened here.
"""

import functools
import gc
import importlib

gc.disable()
from fastapi import FastAPI  # noqa: E402
from fastapi.routing import iter_route_contexts  # noqa: E402

from tabyard.accounts import passwords  # noqa: E402
from tabyard.api import app  # noqa: E402
from tabyard.cli.main import COMMANDS  # noqa: E402
from tabyard.console import routes as console  # noqa: E402

_ON_FIRST_USE = (
    *("aiosqlite", "asyncpg", "jinja2", "obstore.store", "rich.table", "tabyard.egress.transport"),
    *("tabyard.runs.conversation", "pydantic_ai.models.openai", "openai.resources.chat"),
)


def _analyse(router):
    holder = FastAPI(openapi_url=None)
    holder.include_router(router)
    list(iter_route_contexts(holder.routes))
    return holder.routes


class _AnalysedOnce(FastAPI):
    """Reading the routes' signatures is half of a forked server's start."""

    def include_router(self, router):
        self.router.routes += _ANALYSED[id(router)]


for name in (*COMMANDS.values(), "tabyard.server.main", *_ON_FIRST_USE, "tests.support.forking"):
    importlib.import_module(name)
_ANALYSED = {id(router): _analyse(router) for router in (*app.ROUTERS, app.node.router, console.router)}
app.FastAPI = _AnalysedOnce
passwords.PasswordHasher = functools.partial(passwords.PasswordHasher, time_cost=1, memory_cost=64)
gc.freeze()  # A collection in a fork would copy every page that it walks.
gc.enable()

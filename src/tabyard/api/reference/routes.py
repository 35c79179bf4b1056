"""Serves the reference. Building it takes a moment, so that happens once, in a thread."""

import asyncio
import functools
from typing import Any

from fastapi import APIRouter, FastAPI, Request
from starlette.responses import HTMLResponse, JSONResponse

from tabyard.api.reference.document import build_document
from tabyard.api.urls import Urls
from tabyard.core.errors import CODES

router = APIRouter(include_in_schema=False)

_POLICY = {"content-security-policy": "default-src 'none'; style-src 'unsafe-inline'"}
_document = functools.lru_cache(maxsize=1)(build_document)


@router.get("/openapi.json")
async def read_document(request: Request, urls: Urls) -> JSONResponse:
    document = await asyncio.to_thread(_document, request.app)
    return JSONResponse(document | {"servers": [{"url": urls.base}]})


@router.get("/docs")
async def read_page(request: Request, urls: Urls) -> HTMLResponse:
    return HTMLResponse(await asyncio.to_thread(_render, request.app, urls.base), headers=_POLICY)


def _render(app: FastAPI, base: str) -> str:
    document = _document(app)
    groups: dict[str, list[dict[str, Any]]] = {}
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            tag = operation.get("tags", ["Other"])[0]
            groups.setdefault(tag, []).append(operation | {"method": method.upper(), "path": path})
    codes = sorted(CODES.values(), key=lambda kind: (kind.status, kind.code))
    return str(_template().render(document=document, groups=groups, codes=codes, base=base))


@functools.cache
def _template() -> Any:
    from jinja2 import Environment, PackageLoader

    pages = Environment(
        loader=PackageLoader(__package__, "."), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    return pages.get_template("page.html")

"""Describe and run a tool."""

import asyncio
import functools
import json
import time
from typing import Annotated, Any

from fastapi import APIRouter, Body, Header, Path, Request, Response
from pydantic import BaseModel

from tabyard.api.auth import AnyKey
from tabyard.api.hangup import unless_hung_up
from tabyard.api.services import Served
from tabyard.api.tools.envelopes import ROOT, ToolFailure, ToolSuccess
from tabyard.api.urls import Urls
from tabyard.tools.catalog import TOOLS, find_tool

router = APIRouter(
    prefix=f"{ROOT}/tools",
    tags=["Agent tools"],
    responses={status: {"model": ToolFailure, "description": "A refusal."} for status in ("4XX", "5XX")},
)

Name = Annotated[str, Path(description=f"One of {', '.join(TOOLS)}.")]
Key = Annotated[
    str | None,
    Header(
        alias="Idempotency-Key", description="A call that repeats it gets the first answer, and does nothing."
    ),
]


class ToolInfo(BaseModel):
    tool: str
    description: str
    credits_cost: int
    credits_note: str | None
    parameters: dict[str, Any]
    example: dict[str, Any]


@router.post("/{name}", response_model=ToolSuccess)
async def run_tool(
    name: Name,
    arguments: Annotated[dict[str, Any], Body()],
    request: Request,
    caller: AnyKey,
    services: Served,
    urls: Urls,
    key: Key = None,
) -> Response:
    """Run a tool. `read_result` and the `list` operation need the read scope, and the rest need write."""
    began = time.monotonic()
    calling = services.tools.call(caller, name, arguments, base_url=urls.base, idempotency_key=key)
    result = await unless_hung_up(request, calling)
    envelope = ToolSuccess(
        data=result.data,
        credits_used=result.credits,
        processing_time=round((time.monotonic() - began) * 1000),
        warnings=result.warnings,
    )
    headers = {"idempotent-replayed": "true"} if result.replayed else None
    return Response(
        await asyncio.to_thread(_encoded, envelope), headers=headers, media_type="application/json"
    )


@router.get("/{name}")
async def describe_tool(name: Name) -> ToolInfo:
    """A tool's price, an example, and the JSON Schema of its body. This needs no key."""
    return await asyncio.to_thread(_described, name)


def _encoded(envelope: ToolSuccess) -> bytes:
    # A page's text may hold half a character, which pydantic would refuse to write.
    return json.dumps(dict(envelope), ensure_ascii=False, separators=(",", ":")).encode(errors="replace")


@functools.cache
def _described(name: str) -> ToolInfo:
    tool = find_tool(name)
    return ToolInfo(
        tool=name,
        description=tool.description,
        credits_cost=tool.credits,
        credits_note=tool.credits_note,
        parameters=tool.request.model_json_schema(),
        example=tool.example,
    )

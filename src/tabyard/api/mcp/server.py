"""The MCP server that both transports run. Each supplies its own way to call a tool."""

import json
from collections.abc import Awaitable, Callable, Sequence
from importlib.metadata import version
from typing import Any

import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.shared.exceptions import MCPError

from tabyard.api.mcp.listing import INSTRUCTIONS, LISTING
from tabyard.api.mcp.text import Data, as_text, failure, pictures, without_pixels

Call = Callable[[str, dict[str, Any]], Awaitable[tuple[Data, Sequence[str]]]]
"""Takes a tool's name and arguments, and gives its data and warnings. A refusal is `refusal(…)` as data."""

_TOOLS = {tool["name"]: types.Tool.model_validate(tool) for tool in LISTING}


def refusal(code: str, message: str) -> tuple[Data, Sequence[str]]:
    return {"success": False, "code": code, "error": message}, ()


def make_server(call: Call) -> Server[Any]:
    async def list_tools(_context: ServerRequestContext[Any], _params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=list(_TOOLS.values()))

    async def call_tool(
        _context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        if params.name not in _TOOLS:
            raise MCPError(types.INVALID_PARAMS, f"There is no such tool. The tools are {', '.join(_TOOLS)}.")
        return _result(*await call(params.name, params.arguments or {}))

    server: Server[Any] = Server(
        "tabyard",
        version=version("tabyard"),
        instructions=INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )
    server.middleware.clear()  # The default one traces errors, which may quote a page.
    return server


def _result(data: Data, warnings: Sequence[str]) -> types.CallToolResult:
    images = [
        types.ImageContent(data=picture["data"], mime_type=f"image/{picture['format']}")
        for picture in pictures(data)
        if picture.get("data")
    ]
    structured = without_pixels(data)
    if warnings:
        structured["warnings"] = list(dict.fromkeys([*warnings, *(data.get("warnings") or ())]))
    if failed := failure(data):
        structured["code"], structured["error"] = failed[0], data.get("error") or failed[1]
    # A page's text may hold half a character, which the SDK could not send.
    structured = json.loads(json.dumps(structured, ensure_ascii=False).encode(errors="replace"))
    return types.CallToolResult(
        content=[types.TextContent(text=as_text(structured) or "Done."), *images],
        structured_content=structured,
        is_error=failed is not None,
    )

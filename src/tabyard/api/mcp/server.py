"""The MCP server that both transports run. Each supplies its own way to call a tool."""

import json
import re
from collections.abc import Awaitable, Callable, Iterator, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote

import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.shared.exceptions import MCPError

from tabyard.api.mcp.listing import instructions, listing
from tabyard.api.mcp.text import Data, as_text, failure, pictures, without_pixels
from tabyard.tools.answers import BYTES

Call = Callable[[str, dict[str, Any], str | None], Awaitable[tuple[Data, Sequence[str]]]]
"""Takes a tool's name, arguments and idempotency key, and gives its data and warnings or a `refusal(…)`."""

_KEY = "tabyard/idempotency-key"
# Given structuredContent, these show it to their model in place of the text.
_PREFERS_JSON = re.compile(r"(claude-code|codex-mcp-client)(/|$)")
# How a node or a server of release 0.1.0 refuses the field, which it does before it acts.
_CANNOT_FIT = re.compile(r"does not know fit\.|\bfit is not a field")


def refusal(code: str, message: str) -> tuple[Data, Sequence[str]]:
    return {"success": False, "code": code, "error": message}, ()


def make_server(
    call: Call, *, structured: bool | None, user_agent: str = "", folders: Sequence[Path] = ()
) -> Server[Any]:
    """`structured` says whether to send `structuredContent`. None leaves that to who the client is."""
    tools = {tool["name"]: types.Tool.model_validate(tool) for tool in listing(local_files=bool(folders))}

    def is_structured(context: ServerRequestContext[Any]) -> bool:
        client = context.session.client_params
        name = client.client_info.name if client else user_agent
        return not _PREFERS_JSON.match(name) if structured is None else structured

    async def list_tools(_context: ServerRequestContext[Any], _params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=list(tools.values()))

    async def call_tool(
        context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        if params.name not in tools:
            raise MCPError(types.INVALID_PARAMS, f"There is no such tool. The tools are {', '.join(tools)}.")
        key = (params.meta or {}).get(_KEY)
        if key is not None and not (isinstance(key, str) and key.isascii() and key.isprintable()):
            raise MCPError(types.INVALID_PARAMS, f"{_KEY} should be a string of printable ASCII characters.")
        arguments = params.arguments or {}
        data, warnings = await _call_fitting(call, params.name, arguments, key)
        return _result(data, warnings, arguments, structured=is_structured(context))

    server: Server[Any] = Server(
        "tabyard",
        version=version("tabyard"),
        instructions=instructions(folders),
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )
    server.middleware.clear()  # The default one traces errors, which may quote a page.
    return server


async def _call_fitting(
    call: Call, name: str, arguments: dict[str, Any], key: str | None
) -> tuple[Data, Sequence[str]]:
    """Asks for screenshots that a model can take, unless the caller says otherwise."""

    def fitting(asked: Any, field: str) -> Any:
        is_screenshot = isinstance(asked, dict) and asked.get(field) == "screenshot"
        return {"fit": True} | asked if is_screenshot else asked

    fitted = fitting(arguments, "operation")
    if isinstance(actions := arguments.get("actions"), list):
        fitted = fitted | {"actions": [fitting(each, "type") for each in actions]}
    data, warnings = await call(name, fitted, key)
    was_declined = data.keys() == {"success", "code", "error"}
    if fitted != arguments and was_declined and _CANNOT_FIT.search(data["error"]):
        data, warnings = await call(name, arguments, key)
        warnings = [*warnings, "The server is of an earlier release, so screenshots have their full size."]
    return data, warnings


def _result(data: Data, warnings: Sequence[str], asked: Data, *, structured: bool) -> types.CallToolResult:
    fields = without_pixels(data)
    if warnings:
        fields["warnings"] = list(dict.fromkeys([*warnings, *(data.get("warnings") or ())]))
    if failed := failure(data):
        fields["code"], fields["error"] = failed[0], data.get("error") or failed[1]
    # A page's text may hold half a character, which the SDK could not send.
    fields = json.loads(json.dumps(fields, ensure_ascii=False).encode(errors="replace"))
    return types.CallToolResult(
        content=[types.TextContent(text=as_text(fields, asked=asked) or "Done."), *_attachments(data)],
        structured_content=fields if structured else None,
        is_error=failed is not None,
    )


def _attachments(data: Data) -> Iterator[types.ImageContent | types.EmbeddedResource]:
    for picture in pictures(data):
        if picture.get("data"):
            yield types.ImageContent(data=picture["data"], mime_type=f"image/{picture['format']}")
    if BYTES in data:
        uri = f"tabyard://sessions/{data['sessionId']}{quote(data['file']['path'])}"
        contents = types.BlobResourceContents(uri=uri, mime_type=data["file"]["mimeType"], blob=data[BYTES])
        yield types.EmbeddedResource(resource=contents)

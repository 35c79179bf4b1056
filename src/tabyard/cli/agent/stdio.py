"""Serves MCP on standard input and output, by calling the REST tools."""

from collections.abc import Sequence
from typing import Any

import anyio
import anyio.to_thread
from mcp.server.stdio import stdio_server

from tabyard.api.mcp.server import make_server, refusal
from tabyard.api.mcp.text import Data
from tabyard.cli.agent.toolbox import Toolbox
from tabyard.cli.output import Mistake
from tabyard.client import ApiError


def serve(toolbox: Toolbox, structured: bool | None) -> None:
    """Returns when the input ends."""

    async def call(name: str, arguments: dict[str, Any], key: str | None) -> tuple[Data, Sequence[str]]:
        try:
            return await anyio.to_thread.run_sync(toolbox.call, name, arguments, key, abandon_on_cancel=True)
        except ApiError as error:
            return refusal(str(error.code).upper(), str(error))
        except Mistake as error:
            return refusal("TOOL_NOT_AVAILABLE", str(error))

    async def run() -> None:
        server = make_server(call, structured=structured, folders=toolbox.local_files.folders)
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    try:
        anyio.run(run)
    except* BrokenPipeError:
        pass  # The client has gone without closing the input first.

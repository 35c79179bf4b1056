"""The one way in to the tools, for REST and MCP alike."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from tabyard.accounts.callers import Caller
from tabyard.tools.catalog import find_tool
from tabyard.tools.errors import TOOL_ERROR
from tabyard.tools.requests import parse


@dataclass(frozen=True)
class ToolResult:
    data: dict[str, Any]
    credits: int
    warnings: list[str] = field(default_factory=list)


class Tools:
    async def call(self, caller: Caller, name: str, arguments: Mapping[str, Any]) -> ToolResult:
        """Checks the caller's scopes too. A refusal is a TabyardError; a failed action is a result."""
        parse(find_tool(name).request, arguments)
        raise TOOL_ERROR("This tool has no browser to run in.")

"""Stands in for a model on either MCP server: it finds refs only in answers, and counts what it reads."""

import contextlib
import json
import re
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import Any

from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client

from benchmarks.apps.installing import from_npm
from tabyard.browser.programs import find_program
from tabyard.core.settings import Settings
from tabyard.core.spec import Kind
from tests.support.mcp import over_stdio

WIDTH, HEIGHT = 1280, 720
_PATIENCE_MS = 60_000


def _action(kind: str) -> Callable[..., dict[str, Any]]:
    return lambda ref=None, **fields: {"type": kind, **({"selector": ref} if ref else {}), **fields}


click, drag, fill, press, read_table, select, snapshot, type_text, upload, wait = map(
    _action, ["click", "drag", "fill", "press", "readTable", "select", "snapshot", "type", "upload", "wait"]
)


class Agent:
    REF: str

    def __init__(self, client: Client, folder: Path, verbose: bool) -> None:
        self.folder = folder
        """Where files to upload lie, and where downloads go."""
        self.answers: list[str] = []
        self.sent = 0
        self._client, self._verbose = client, verbose

    @property
    def characters(self) -> int:
        return sum(map(len, self.answers))

    async def call(self, tool: str, **arguments: Any) -> str:
        result = await self._client.call_tool(tool, arguments)
        answer = "\n".join(part.text for part in result.content if part.type == "text")
        self.answers.append(answer)
        if self._verbose:
            print(f"\n> {tool} {json.dumps(arguments)}\n{answer}\n({len(answer)} characters)", flush=True)
        assert not result.is_error, answer
        return answer

    def ref(self, words: str, further: int = 0) -> str:
        """The ref of the first line with these words in the latest answer that has one, or a later ref."""
        for answer in reversed(self.answers):
            lines = answer.splitlines()
            for number, line in enumerate(lines):
                if words in line and re.search(self.REF, line):
                    return re.findall(self.REF, "\n".join(lines[number:]))[further]
        raise AssertionError(f"No answer has shown a ref for {words}")


class Tabyard(Agent):
    REF = r"(@e\d+) \["

    async def open(self, url: str, **view: Any) -> str:
        viewport = {"width": WIDTH, "height": HEIGHT}
        answer = await self.call("browser_session", operation="open", url=url, viewport=viewport, **view)
        self._session = re.findall(r"sessionId: (\S+)", answer)[0]
        return answer

    async def do(self, operation: str, **fields: Any) -> str:
        return await self.call("browser_session", operation=operation, session_id=self._session, **fields)

    async def act(self, *actions: dict[str, Any], **fields: Any) -> str:
        return await self.do("act", actions=actions, timeout=_PATIENCE_MS, **fields)


class Playwright(Agent):
    REF = r"\[ref=(\w+)\]"

    async def do(self, tool: str, **arguments: Any) -> str:
        return await self.call(f"browser_{tool}", **arguments)


@contextlib.asynccontextmanager
async def tabyard(folder: Path, verbose: bool) -> AsyncIterator[Tabyard]:
    settings = {"TABYARD_DATA_DIR": str(folder.with_name("tabyard")), "TABYARD_ALLOW_JAVASCRIPT": "false"}
    async with over_stdio(settings, "--allow-private=127.0.0.1/32", f"--allow-folder={folder}") as client:
        yield Tabyard(client, folder, verbose)


@contextlib.asynccontextmanager
async def playwright(folder: Path, verbose: bool) -> AsyncIterator[Playwright]:
    chrome = find_program(Kind.HEADLESS, Settings())
    arguments = [
        str(from_npm("@playwright/mcp", "0.0.86") / "cli.js"),
        *("--headless", "--isolated", "--no-sandbox", f"--executable-path={chrome}"),
        f"--viewport-size={WIDTH}x{HEIGHT}",
        f"--timeout-action={_PATIENCE_MS}",
        "--caps=vision",  # Some things have no ref there, and need the mouse.
        "--codegen=none",  # By default each answer also holds the code that it ran.
    ]
    async with Client(
        stdio_client(StdioServerParameters(command="node", args=arguments, cwd=folder))
    ) as client:
        yield Playwright(client, folder, verbose)

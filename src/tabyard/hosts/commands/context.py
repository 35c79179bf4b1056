"""A browser's cookies and site storage."""

import asyncio
import json

from tabyard.core.context import SessionContext
from tabyard.hosts.protocol import Command, Site
from tabyard.page.context import read_context


class ReadContext(Command[str]):
    """Answers with JSON text, since sites store lone surrogates, which pydantic cannot write."""

    async def run(self, site: Site) -> str:
        return await asyncio.to_thread(_as_json, await read_context(site.browser.tabs))


def _as_json(context: SessionContext) -> str:
    return json.dumps(context.model_dump(exclude_unset=True), separators=(",", ":"))

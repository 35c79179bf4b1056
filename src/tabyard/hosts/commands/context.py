"""A browser's cookies and site storage."""

import asyncio
import json

from tabyard.core.context import SessionContext
from tabyard.hosts.protocol import Command, Site
from tabyard.page.context import read_context
from tabyard.page.logins.vault import Vault


class ReadContext(Command[str]):
    """Answers with JSON text, since sites store lone surrogates, which pydantic cannot write."""

    async def run(self, site: Site) -> str:
        return await asyncio.to_thread(_as_json, await read_context(site.browser.tabs))

    def concealed(self, result: str, vault: Vault) -> str:
        context, hide = json.loads(result), vault.passwords.value
        # Cookies' field names are ours. The keys in storage are the site's.
        hidden = {name: hide(part, keys=name != "cookies") for name, part in context.items()}
        return json.dumps(hidden, separators=(",", ":"))


def _as_json(context: SessionContext) -> str:
    return json.dumps(context.model_dump(exclude_unset=True), separators=(",", ":"))

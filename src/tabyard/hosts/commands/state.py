"""Commands that read and save a browser's state. A save's blobs go straight from the host to the store."""

import asyncio
import json

from tabyard.core.context import SessionContext
from tabyard.core.saved import STATE_TOO_LARGE, SaveOutcome, SaveRequest, Unsaved
from tabyard.hosts.protocol import Command, CommandContext
from tabyard.page.context.cookies import read_cookies
from tabyard.page.logins.vault import Vault


class SaveState(Command[SaveOutcome]):
    name = "SaveState"
    counts_as_activity = False

    request: SaveRequest

    async def run(self, context: CommandContext) -> SaveOutcome:
        return await context.browser.state.save(self.request, context.blobs)

    def concealed(self, result: SaveOutcome, vault: Vault) -> SaveOutcome:
        """The keys of its blobs must stay whole."""
        return result.model_copy(update={"warnings": vault.concealer.value(result.warnings)})


class VerifyStorage(Command[None]):
    """Comes before a save that must be exact, while the browser's clients still run."""

    name = "VerifyStorage"
    counts_as_activity = False

    async def run(self, context: CommandContext) -> None:
        await context.browser.state.storage.verify()


class ReadUnsaved(Command[Unsaved]):
    name = "ReadUnsaved"
    counts_as_activity = False

    async def run(self, context: CommandContext) -> Unsaved:
        return await context.browser.state.unsaved()


class ReadContext(Command[str]):
    """Reads the cookies and site storage, as JSON text: pydantic cannot write the lone surrogates in them."""

    name = "ReadContext"

    async def run(self, context: CommandContext) -> str:
        return await asyncio.to_thread(_as_json, await context.browser.state.read_context())

    def concealed(self, result: str, vault: Vault) -> str:
        stored, hide = json.loads(result), vault.passwords.value
        # Cookies' field names are ours. The keys in storage are the site's.
        hidden = {name: hide(part, keys=name != "cookies") for name, part in stored.items()}
        return json.dumps(hidden, separators=(",", ":"))


def _as_json(context: SessionContext) -> str:
    return json.dumps(context.model_dump(exclude_unset=True), separators=(",", ":"))


class ReadSiteState(Command[str]):
    """Reads a site profile's cookies and localStorage, as JSON text, since sites store lone surrogates.

    It also lists every origin that is `storing` something and those that were `shown`, and has `warnings`.
    """

    name = "ReadSiteState"
    counts_as_activity = False

    origins: tuple[str, ...]
    max_bytes: int

    async def run(self, context: CommandContext) -> str:
        watch, keys = context.browser.state.storage, [f"{origin}/" for origin in self.origins]
        areas = await watch.local_storage(keys)
        storage = {origin: areas.get(f"{origin}/", {}) for origin in self.origins}
        if (
            sum(len(key) + len(value) for items in storage.values() for key, value in items.items())
            > self.max_bytes
        ):
            raise STATE_TOO_LARGE(
                f"localStorage is past the {self.max_bytes // 1024} KiB that a site profile holds."
            )
        cookies = [
            cookie.model_dump(exclude_none=True) for cookie in await read_cookies(context.browser.tabs)
        ]
        seen = {
            "storing": await watch.origins_storing(),
            "shown": sorted(context.browser.tabs.origins),
            "warnings": watch.left_out(keys) if keys else [],
        }
        return json.dumps({"cookies": cookies, "localStorage": storage} | seen)

    def concealed(self, result: str, vault: Vault) -> str:
        """A cookie or an entry that holds a password is left out, since a masked one would be of no use."""
        state, finds = json.loads(result), vault.passwords.finds
        cookies = [each for each in state["cookies"] if not finds(f"{each['name']}={each['value']}")]
        storage = {
            origin: {key: value for key, value in items.items() if not finds(f"{key}={value}")}
            for origin, items in state["localStorage"].items()
        }
        return json.dumps(state | {"cookies": cookies, "localStorage": storage})

"""Saving a browser's state. The blobs go straight from the host to the store."""

from tabyard.core.saved import SaveOrder, SaveOutcome, Unsaved
from tabyard.hosts.protocol import Command, Site
from tabyard.page.logins.vault import Vault


class SaveState(Command[SaveOutcome]):
    counts_as_activity = False

    order: SaveOrder

    async def run(self, site: Site) -> SaveOutcome:
        return await site.browser.state.save(self.order, site.blobs)

    def concealed(self, result: SaveOutcome, vault: Vault) -> SaveOutcome:
        """The keys of its blobs must stay whole."""
        return result.model_copy(update={"warnings": vault.concealer.value(result.warnings)})


class VerifyStorage(Command[None]):
    """Comes before a save that must be exact, while the browser's clients still run."""

    counts_as_activity = False

    async def run(self, site: Site) -> None:
        await site.browser.state.storage.verify()


class ReadUnsaved(Command[Unsaved]):
    counts_as_activity = False

    async def run(self, site: Site) -> Unsaved:
        return await site.browser.state.unsaved()

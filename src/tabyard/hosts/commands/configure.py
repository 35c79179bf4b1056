"""Commands that change a running browser's files, credentials and route. Files travel as blob keys."""

from tabyard.core.logins import Logins
from tabyard.core.traffic import Route
from tabyard.hosts.protocol import Command, CommandContext


class PlaceFile(Command[None]):
    name = "PlaceFile"

    path: str
    blob_key: str

    async def run(self, context: CommandContext) -> None:
        await context.browser.files.place(self.path, context.blobs.get(self.blob_key))


class RemoveFile(Command[None]):
    name = "RemoveFile"

    path: str

    async def run(self, context: CommandContext) -> None:
        await context.browser.files.remove(self.path)


class GiveLogins(Command[None]):
    """Replaces those that it had."""

    name = "GiveLogins"
    counts_as_activity = False
    thaws = False

    logins: Logins

    async def run(self, context: CommandContext) -> None:
        await context.browser.vault.hold(self.logins)


class Reroute(Command[None]):
    name = "Reroute"
    counts_as_activity = False

    route: Route

    async def run(self, context: CommandContext) -> None:
        context.browser.chrome.relay.network.reroute(self.route)

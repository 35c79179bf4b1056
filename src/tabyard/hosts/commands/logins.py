"""A browser's credentials."""

from tabyard.core.logins import Logins
from tabyard.hosts.protocol import Command, Site


class GiveLogins(Command[None]):
    """Replaces those that it had."""

    counts_as_activity = False
    thaws = False

    logins: Logins

    async def run(self, site: Site) -> None:
        await site.browser.vault.hold(self.logins)

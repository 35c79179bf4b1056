"""Mouse, keyboard and screenshots."""

from tabyard.core.computer import Action, ActionResult
from tabyard.hosts.protocol import Command, Site
from tabyard.page.computer import Computer


class UseComputer(Command[ActionResult]):
    action: Action

    async def run(self, site: Site) -> ActionResult:
        return await site.pages.part(Computer).perform(self.action, await site.pages.size())

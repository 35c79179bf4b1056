"""Where a browser's traffic goes."""

from tabyard.core.traffic import Route
from tabyard.hosts.protocol import Command, Site


class Reroute(Command[None]):
    counts_as_activity = False

    route: Route

    async def run(self, site: Site) -> None:
        site.browser.chrome.relay.outlet.reroute(self.route)

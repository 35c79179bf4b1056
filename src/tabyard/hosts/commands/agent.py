"""The agent tools' work on a browser's current tab."""

from tabyard.core.actions import Action, View
from tabyard.hosts.protocol import Command, R, Site
from tabyard.page.agent.driver import Driver
from tabyard.page.agent.reading import PageRead
from tabyard.page.agent.replies import Acted, Snapshot
from tabyard.page.content.models import Format


class _Attending(Command[R]):
    attend_seconds: float
    """How long from now dialogs and file choosers wait for the agent, in place of being dismissed."""

    def driver(self, site: Site) -> Driver:
        site.pages.driver.attend(self.attend_seconds)
        return site.pages.driver


class Look(_Attending[Snapshot]):
    view: View

    async def run(self, site: Site) -> Snapshot:
        return await self.driver(site).look(self.view)


class Act(_Attending[Acted]):
    """A failed action is an outcome, not an exception."""

    actions: list[Action]
    continue_on_error: bool = False
    timeout_ms: int = 30_000
    """For each navigation. All the actions together get two minutes."""
    respect_robots: bool = True
    look_on_error: bool = True

    async def run(self, site: Site) -> Acted:
        return await self.driver(site).act(
            self.actions,
            continue_on_error=self.continue_on_error,
            navigation_seconds=self.timeout_ms / 1000,
            respect_robots=self.respect_robots,
            look_on_error=self.look_on_error,
        )


class Read(_Attending[PageRead]):
    formats: tuple[Format, ...]
    selectors: dict[str, str] = {}  # noqa: RUF012
    """CSS selectors by name. The text of each one's matches is answered under that name."""

    async def run(self, site: Site) -> PageRead:
        return await self.driver(site).read(self.formats, self.selectors)


class Leave(Command[None]):
    """The agent is done with a browser that goes on without it."""

    counts_as_activity = False

    async def run(self, site: Site) -> None:
        site.pages.driver.attend(0)

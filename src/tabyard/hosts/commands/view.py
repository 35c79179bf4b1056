"""The live view's work beside the browser."""

from pydantic import Field

from tabyard.hosts.protocol import Command, Mode, Site
from tabyard.page.view.events import TaggedInput
from tabyard.page.view.live import Gaze
from tabyard.page.view.sights import Sight


class PullView(Command[Sight]):
    """Waits for something new to show. It counts as a use of the browser, but leaves a sleeper asleep."""

    counts_as_activity = False
    thaws = False

    gaze: Gaze
    seconds: float = Field(ge=0, le=2)

    async def run(self, site: Site) -> Sight:
        site.touch()
        scenery, frame = await site.pages.view.pull(
            self.gaze, self.seconds, lambda: site.mode() is Mode.RUNNING
        )
        return Sight(asleep=site.mode() is Mode.FROZEN, scenery=scenery, frame=frame)


class LeaveView(Command[None]):
    counts_as_activity = False
    thaws = False

    viewer_id: str

    async def run(self, site: Site) -> None:
        site.pages.view.leave(self.viewer_id)


class SendInput(Command[None]):
    page_id: str | None
    """The tab that the person was looking at."""
    inputs: list[TaggedInput]

    async def run(self, site: Site) -> None:
        size = await site.pages.size()
        await site.pages.view.apply(self.page_id, self.inputs, (size.width, size.height))


class KeepAlive(Command[None]):
    """Puts off the end of an idle session, without waking it."""

    counts_as_activity = False
    thaws = False

    async def run(self, site: Site) -> None:
        site.touch()

"""What a browser has open."""

from tabyard.core.spec import Message
from tabyard.hosts.protocol import Command, CommandContext, Mode


class PageInfo(Message):
    id: str
    url: str
    title: str


class ListPages(Command[list[PageInfo]]):
    name = "ListPages"
    counts_as_activity = False

    async def run(self, context: CommandContext) -> list[PageInfo]:
        tabs = context.pages.tabs
        titles = await tabs.titles()
        return [
            PageInfo(id=tab.id, url=tab.url, title=titles[tab.id]) for tab in tabs.all() if tab.id in titles
        ]


class Touch(Command[None]):
    """Counts as a use of the browser, and does nothing else."""

    name = "Touch"

    async def run(self, context: CommandContext) -> None:
        return None


class Thumbnail(Command[bytes | None]):
    """A small JPEG of the tab in front. None if the browser is not running, or the tab draws nothing."""

    name = "Thumbnail"
    counts_as_activity = False
    thaws = False

    async def run(self, context: CommandContext) -> bytes | None:
        return await context.pages.thumbnails.take() if context.mode() is Mode.RUNNING else None


class ReadVersion(Command[dict[str, str]]):
    """What Chrome's own `/json/version` says of the browser."""

    name = "ReadVersion"
    counts_as_activity = False

    async def run(self, context: CommandContext) -> dict[str, str]:
        version = context.browser.chrome.version
        return {
            "Browser": version["product"],
            "Protocol-Version": version["protocolVersion"],
            "User-Agent": context.browser.user_agent,
            "V8-Version": version["jsVersion"],
            "WebKit-Version": f"537.36 ({version['revision']})",
        }

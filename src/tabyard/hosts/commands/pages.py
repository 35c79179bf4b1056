"""What a browser has open."""

from tabyard.core.spec import Message
from tabyard.hosts.protocol import Command, Mode, Site


class PageInfo(Message):
    id: str
    url: str
    title: str


class ListPages(Command[list[PageInfo]]):
    counts_as_activity = False

    async def run(self, site: Site) -> list[PageInfo]:
        tabs = site.pages.tabs
        titles = await tabs.titles()
        return [
            PageInfo(id=tab.id, url=tab.url, title=titles[tab.id]) for tab in tabs.all() if tab.id in titles
        ]


class Touch(Command[None]):
    """Counts as a use of the browser, and does nothing else."""

    async def run(self, site: Site) -> None:
        return None


class Thumbnail(Command[bytes | None]):
    """A small JPEG of the tab in front. None if the browser is not running, or the tab draws nothing."""

    counts_as_activity = False
    thaws = False

    async def run(self, site: Site) -> bytes | None:
        return await site.pages.thumbnails.take() if site.mode() is Mode.RUNNING else None


class ReadVersion(Command[dict[str, str]]):
    """What Chrome's own `/json/version` says of the browser."""

    counts_as_activity = False

    async def run(self, site: Site) -> dict[str, str]:
        version = site.browser.chrome.version
        return {
            "Browser": version["product"],
            "Protocol-Version": version["protocolVersion"],
            "User-Agent": site.browser.user_agent,
            "V8-Version": version["jsVersion"],
            "WebKit-Version": f"537.36 ({version['revision']})",
        }

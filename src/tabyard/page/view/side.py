"""Opens a second CDP channel to a tab, for features that Chrome allows only once on each channel."""

import asyncio

from tabyard.cdp import Channel
from tabyard.page.tabs import Tab, Tabs

_ATTACH_SECONDS = 2


class SideChannels:
    """Each lasts as long as its tab, since a channel that detaches takes some of clients' overrides along."""

    def __init__(self, tabs: Tabs) -> None:
        self._connection = tabs.connection
        self._parent: Channel | None = None
        self._channels: dict[Tab, Channel] = {}
        self._attaching = asyncio.Lock()

    async def of(self, tab: Tab) -> Channel:
        async with self._attaching:
            if tab not in self._channels:
                self._channels = {each: side for each, side in self._channels.items() if not side.closed}
                # Attached under a parent of their own, they are not taken for new targets.
                self._parent = self._parent or await self._attach(
                    self._connection.browser, "Target.attachToBrowserTarget"
                )
                self._channels[tab] = await self._attach(
                    self._parent, "Target.attachToTarget", targetId=tab.id, flatten=True
                )
            return self._channels[tab]

    async def _attach(self, parent: Channel, method: str, **params: object) -> Channel:
        attached = await parent.send(method, params, timeout=_ATTACH_SECONDS)
        return self._connection.channel(attached["sessionId"])

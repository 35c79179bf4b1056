"""Reports links that are meant for other programs, such as tel: and mailto:, which Chrome drops."""

import contextlib
import json
import re

from tabyard.page.prompts.notices import PromptType
from tabyard.page.tabs import Tabs, Target

_EXTERNAL = re.compile(
    r"(?!(https?|wss?|about|blob|data|file|filesystem|javascript|chrome[\w-]*|devtools|view-source):)[a-z][\w+.-]*:"
)
_MAX_URL = 200


def report_links(tabs: Tabs, target: Target, stops: contextlib.ExitStack) -> None:
    channel, tab = target.channel, target.tab
    assert tab

    def followed(url: str) -> None:
        if _EXTERNAL.match(url):
            shown = url.partition("?")[0][:_MAX_URL]  # A query is where tokens travel.
            message = f"The link {shown} is for another program, and was not opened."
            tabs.prompts.tell(tab.id, PromptType.EXTERNAL_LINK, "dismissed", message)

    def requested(_event: str, message: bytes) -> None:
        if b'"redirectResponse"' in message and b'"type":"Document"' in message:
            followed(json.loads(message)["params"]["request"]["url"])

    for event in ("Page.frameStartedNavigating", "Page.windowOpen"):
        stops.enter_context(channel.listening(event, lambda started: followed(started["url"])))
    stops.enter_context(channel.listening_raw("Network.requestWillBeSent", requested))

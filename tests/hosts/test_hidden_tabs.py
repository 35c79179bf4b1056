"""The filter of Chrome's frames, however the network cuts them."""

import asyncio
import itertools
import json

from hypothesis import given
from hypothesis import strategies as st
from websockets.frames import Opcode

from tabyard.cdp import Connection
from tabyard.cdp.frames import make_frame
from tabyard.hosts.hidden_tabs import HiddenTabs
from tabyard.page.tabs import Tabs


def stream(hidden_type):
    hidden, shown = {"targetId": "A1", "type": hidden_type}, {"targetId": "B2", "type": "page"}
    messages = [
        {"id": 1, "result": {}},
        {"method": "Target.targetCreated", "params": {"targetInfo": hidden}},
        {"id": 2, "result": {"result": {"value": {"targetId": "A1", "type": "page", "text": "x" * 200}}}},
        {"id": 3, "result": {"targetInfos": [shown, hidden, shown]}},
    ]
    texts = (json.dumps(message, separators=(",", ":")).encode() for message in messages)
    return b"".join(make_frame(Opcode.TEXT, text) for text in texts)


def unlinked_tabs():
    return Tabs(Connection(lambda _: None, lambda: None))


@given(st.sets(st.integers(0, len(stream("page")))))
def test_only_news_of_a_hidden_tab_changes(cuts):
    tabs, sent = unlinked_tabs(), stream("page")
    tabs.hidden_ids.append("A1")
    hidden, edges = HiddenTabs(tabs, lambda: None), [0, *sorted(cuts), len(sent)]
    parts = [sent[start:end] for start, end in itertools.pairwise(edges)]
    assert b"".join(map(hidden.filter, parts)) == stream("other")


async def test_news_waits_until_the_server_knows_which_tab_is_its_own():
    tabs, flushed = unlinked_tabs(), asyncio.Event()
    hidden = HiddenTabs(tabs, flushed.set)
    tabs.hidden_tabs_opening = 1
    early = hidden.filter(stream("page"))
    assert early == make_frame(Opcode.TEXT, b'{"id":1,"result":{}}')

    tabs.hidden_ids.append("A1")
    tabs.hidden_tabs_opening = 0
    await flushed.wait()
    assert early + hidden.filter(b"") == stream("other")

"""Lists the tools, with their descriptions, prices and examples."""

from dataclasses import dataclass
from typing import Any

from tabyard.core.actions import Asked
from tabyard.core.errors import NOT_FOUND
from tabyard.tools.requests import ChainCall, Operation, ResultCall, ScrapeCall, SessionCall

OPERATION_CREDITS: dict[Operation, int] = {
    "open": 3,
    "read": 2,
    "snapshot": 1,
    "act": 1,
    "screenshot": 1,
    "close": 1,
    "list": 1,
    "handoff": 1,
    "timeline": 1,
    "download": 1,
    "wait_handoff": 0,
    "cancel_handoff": 0,
}


@dataclass(frozen=True)
class Tool:
    description: str
    request: type[Asked]
    credits: int
    """The most that one call costs."""
    example: dict[str, Any]
    credits_note: str | None = None


TOOLS: dict[str, Tool] = {
    "browser_session": Tool(
        "Keep a browser open between calls. open a URL, act on the page, read it or take a screenshot, then "
        "close. With snapshot, open and act also answer the page's refs, such as @e1. An action's target is "
        "a ref, or a role and name; fill sets a field's text. Actions wait for the page to settle, so no "
        "sleeps are needed. A ref is refused once the page has navigated or its element has changed, and "
        "the refusal comes with a fresh snapshot. act takes files to upload, and download answers what the "
        "page downloaded. handoff gives a link with which a person takes over, and wait_handoff waits until "
        "they are done. timeline says what went wrong, even after the session has ended.",
        SessionCall,
        OPERATION_CREDITS["open"],
        {"operation": "open", "url": "https://example.com/login"},
        "open costs 3, read 2, wait_handoff and cancel_handoff nothing, and every other operation 1.",
    ),
    "scrape_with_actions": Tool(
        "Load a URL in a fresh browser, run actions, answer the page's content and close the browser. "
        "A snapshot action gives refs to the actions after it.",
        ChainCall,
        5,
        {"url": "https://example.com", "actions": [{"type": "click", "selector": "a"}], "formats": ["text"]},
    ),
    "scrape": Tool(
        "Load a URL in a fresh browser and answer its content, links, metadata or passages that fit a query.",
        ScrapeCall,
        2,
        {"url": "https://example.com", "formats": ["markdown", "links"]},
    ),
    "read_result": Tool(
        "Read or search a result that was too long to be answered whole, by its result_handle.",
        ResultCall,
        1,
        {"handle": "res_0b0e7c6e-52f5-4d0a-9d57-3f1c2a8e6b41", "operation": "search", "query": "price"},
    ),
}


def find_tool(name: str) -> Tool:
    if name not in TOOLS:
        raise NOT_FOUND(f"There is no such tool. The tools are {', '.join(TOOLS)}.")
    return TOOLS[name]

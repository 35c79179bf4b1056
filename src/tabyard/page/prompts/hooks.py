"""Stands in for the prompts that a page's script opens, and for which CDP has no answer."""

import contextlib
import functools
import json
import secrets
from importlib import resources

from tabyard.cdp import Json
from tabyard.page.input import INPUT_WORLD, TEST_KEY
from tabyard.page.prompts.notices import Outcome, PromptType
from tabyard.page.tabs import Tabs, Target

_BINDING = "tabyardPrompt"
_SIGNAL = secrets.token_hex(12)
"""Names the events between the page's world and ours."""
_ANSWERS: dict[str, tuple[Outcome, str]] = {
    PromptType.PASSKEY: (
        "dismissed",
        "The page asked for a passkey, and the browser has none. Sign in another way.",
    ),
    PromptType.IDENTITY: (
        "dismissed",
        "The page asked the browser for an account, and got none.",
    ),
    PromptType.PERMISSION: ("denied", "The page asked for the permission {}, which was denied."),
    PromptType.SAVE_FILE: ("answered", "The page asked where to save {}. What it writes becomes a download."),
    PromptType.PRINT: ("dismissed", "The page asked to print, which was dismissed."),
    PromptType.DEVICE: ("dismissed", "The page asked for a {} device, and none was chosen."),
    PromptType.SCREEN_SHARING: ("dismissed", "The page asked to share the screen, which was dismissed."),
    PromptType.PAYMENT: ("dismissed", "The page opened the browser's payment sheet, which was dismissed."),
    PromptType.EYE_DROPPER: (
        "dismissed",
        "The page asked to pick a colour, which was dismissed.",
    ),
}


def hook_prompts(tabs: Tabs, target: Target, stops: contextlib.ExitStack) -> None:
    channel, tab = target.channel, target.tab
    assert tab

    def asked(event: Json) -> None:
        if event["name"] != _BINDING:
            return
        number, kind, subject = json.loads(event["payload"])
        if not (is_claimed := tabs.prompts.is_claimed(PromptType(kind))):
            outcome, message = _ANSWERS[kind]
            tabs.prompts.tell(tab.id, PromptType(kind), outcome, message.format(subject))
        reply = f"answerPrompt({int(number)}, {json.dumps(is_claimed)})"
        channel.post("Runtime.evaluate", {"expression": reply, "contextId": event["executionContextId"]})

    def bind(_event: Json | None = None) -> None:
        channel.post("Runtime.addBinding", {"name": _BINDING, "executionContextName": INPUT_WORLD})

    stops.enter_context(channel.listening("Runtime.bindingCalled", asked))
    # While Runtime is off, Chrome gives a binding only to the documents that are there already.
    stops.enter_context(channel.listening("Page.frameNavigated", bind))
    for script in (
        {"source": _source("relay"), "worldName": INPUT_WORLD},
        {"source": _source("pickers", "hooks")},
    ):
        channel.post("Page.addScriptToEvaluateOnNewDocument", script | {"runImmediately": True})
    bind()


@functools.cache
def _source(*names: str) -> str:
    folder = resources.files(__package__) / "scripts"
    body = "\n".join((folder / f"{name}.js").read_text("utf-8") for name in names)
    return f'((signal, testKey) => {{"use strict";{body}}})("{_SIGNAL}", "{TEST_KEY}")'

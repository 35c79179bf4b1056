"""Keeps a script in every document while a viewer needs it, and passes on what it reports."""

import contextlib
import json
import secrets
from collections.abc import Callable
from importlib import resources

from tabyard.cdp import Json
from tabyard.page.tabs import Tab, Tabs, Target

_SIGNAL = secrets.token_hex(12)
"""Names the events between the page's world and ours."""


class Listening:
    def __init__(
        self, tabs: Tabs, script: str, heard: Callable[[Tab, str], None], *, page_script: str | None = None
    ) -> None:
        """`script` runs in a world of its own and calls `report`. `page_script` runs in the page's."""
        self._tabs = tabs
        self._heard = heard
        self._world = f"tabyard-view-{script}"
        self._scripts = [{"source": _source(script, "listening"), "worldName": self._world}]
        self._scripts += [{"source": _source(page_script)}] if page_script else []
        self._binding = f"tabyard_{script}"
        self._stops = contextlib.ExitStack()
        self._targets: dict[Target, contextlib.ExitStack] = {}

    def start(self) -> None:
        self._stops.callback(self._tabs.prepare(self._enter))
        self._stops.callback(self._tabs.on_gone(self._leave))

    def stop(self) -> None:
        self._stops.close()
        for target in tuple(self._targets):
            self._leave(target)

    def _enter(self, target: Target) -> None:
        if not (tab := target.tab) or target.type not in ("page", "iframe"):
            return
        channel, stops = target.channel, self._targets.setdefault(target, contextlib.ExitStack())

        def called(event: Json) -> None:
            if event["name"] == self._binding:
                self._heard(tab, event["payload"])

        def bind(_event: Json | None = None) -> None:
            channel.post("Runtime.addBinding", {"name": self._binding, "executionContextName": self._world})

        def added(script: Json) -> None:
            stops.callback(channel.post, "Page.removeScriptToEvaluateOnNewDocument", script)
            if self._targets.get(target) is not stops:
                stops.close()

        stops.enter_context(channel.listening("Runtime.bindingCalled", called))
        # While Runtime is off, Chrome gives a binding only to the documents that are there already.
        stops.enter_context(channel.listening("Page.frameNavigated", bind))
        stops.callback(channel.post, "Runtime.removeBinding", {"name": self._binding})
        for script in self._scripts:
            channel.post(
                "Page.addScriptToEvaluateOnNewDocument", script | {"runImmediately": True}, then=added
            )
        bind()

    def _leave(self, target: Target) -> None:
        if stops := self._targets.pop(target, None):
            stops.close()


def _source(*names: str) -> str:
    folder = resources.files(__package__) / "scripts"
    body = "\n".join((folder / f"{name}.js").read_text("utf-8") for name in names)
    arguments = json.dumps([f"tabyard_{names[0]}", _SIGNAL])
    return f'((binding, signal) => {{"use strict";{body}}})(...{arguments})'

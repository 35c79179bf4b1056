"""Dialogs, selects, file choosers and HTTP authentication, as questions that a viewer can answer."""

import contextlib
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from tabyard.cdp import CdpError, Channel, Json
from tabyard.core.errors import INVALID_REQUEST
from tabyard.page.tabs import Tab, Tabs, Target
from tabyard.page.view.events import Answer
from tabyard.page.view.menus import take_open_menu
from tabyard.page.view.side import SideChannels
from tabyard.page.view.sights import Question

_CHALLENGES = {"patterns": [{"resourceType": "Document"}], "handleAuthRequests": True}
_LONGEST_MESSAGE = 2000


@dataclass(frozen=True)
class _Asked:
    question: Question
    settle: Callable[[Answer], None]

    def decline(self) -> None:
        self.settle(Answer(type="answer", id=self.question.id, accept=False))


class Questions:
    def __init__(
        self, tabs: Tabs, sides: SideChannels, resolve_file: Callable[[str], str], changed: Callable[[], None]
    ) -> None:
        self._tabs = tabs
        self._sides = sides
        self._resolve_file = resolve_file
        self._changed = changed
        self._dialogs: dict[Tab, _Asked] = {}
        self._others: dict[Tab, _Asked] = {}
        self._challenged: dict[Tab, contextlib.ExitStack] = {}
        self._engaged = False
        tabs.prepare(self._watch)

    @property
    def waiting(self) -> bool:
        return any(not tab.channel.closed for tab in self._others)

    def of(self, tab: Tab) -> Question | None:
        asked = self._dialogs.get(tab) or self._others.get(tab)
        return asked.question if asked else None

    def answer(self, answer: Answer) -> None:
        """A question that has gone, or that someone else has answered, takes no answer."""
        for held in (self._dialogs, self._others):
            for tab, asked in tuple(held.items()):
                if asked.question.id == answer.id:
                    asked.settle(answer)
                    del held[tab]
                    self._changed()

    async def engage(self, tab: Tab) -> None:
        """A person is at work in this tab, so file choosers and sign-in challenges now wait for them."""
        if not self._engaged:
            self._engaged = True
            self._tabs.hold_file_choosers(self, True)
        if tab in self._challenged:
            return
        side = await self._sides.of(tab)
        if self._engaged and tab not in self._challenged:
            undo = self._challenged[tab] = contextlib.ExitStack()
            undo.callback(side.on("Fetch.authRequired", lambda event: self._challenge(tab, side, event)))
            undo.callback(
                side.on(
                    "Fetch.requestPaused",
                    lambda event: side.post("Fetch.continueRequest", {"requestId": event["requestId"]}),
                )
            )
            undo.callback(side.post, "Fetch.disable")
            side.post("Fetch.enable", _CHALLENGES)

    def disengage(self) -> None:
        if not self._engaged:
            return
        self._engaged = False
        for tab in tuple(self._others):
            self.withdraw(tab)
        while self._challenged:
            self._challenged.popitem()[1].close()
        self._tabs.hold_file_choosers(self, False)

    def withdraw(self, tab: Tab) -> None:
        if asked := self._others.pop(tab, None):
            asked.decline()
            self._changed()

    def forget_closed_tabs(self) -> None:
        for held in (self._dialogs, self._others, self._challenged):
            for tab in [tab for tab in held if tab.channel.closed]:
                del held[tab]

    async def look_for_menu(self, tab: Tab) -> None:
        with contextlib.suppress(CdpError):
            if not tab.dialog and (menu := await take_open_menu(tab)):
                self._ask(
                    tab,
                    lambda answer: menu.choose(answer.index) if answer.accept else None,
                    kind="select",
                    options=menu.options,
                )

    def _ask(self, tab: Tab, settle: Callable[[Answer], None], **question: Any) -> None:
        self.withdraw(tab)
        self._others[tab] = _Asked(Question(id=secrets.token_hex(8), **question), settle)
        self._changed()

    def _watch(self, target: Target) -> None:
        if not (tab := target.tab) or target.type not in ("page", "iframe"):
            return
        channel = target.channel
        channel.on("Page.fileChooserOpened", lambda event: self._choose_files(tab, channel, event))
        if target.type == "page":
            channel.on("Page.javascriptDialogOpening", lambda _: self._note_dialog(tab))
            channel.on("Page.javascriptDialogClosed", lambda _: self._note_dialog(tab))
            channel.on("Page.frameNavigated", lambda event: self._navigated(tab, event["frame"]))
            self._note_dialog(tab)

    def _navigated(self, tab: Tab, frame: Json) -> None:
        if frame["id"] == tab.id:
            self.withdraw(tab)

    def _note_dialog(self, tab: Tab) -> None:
        def settle(answer: Answer) -> None:
            reply = {"accept": answer.accept, "promptText": answer.text}
            tab.channel.post("Page.handleJavaScriptDialog", reply)

        if dialog := tab.dialog:
            question = Question(
                id=secrets.token_hex(8),
                kind=dialog["type"],
                site=_site(dialog["url"]),
                message=printable(dialog["message"], _LONGEST_MESSAGE),
                default=printable(dialog.get("defaultPrompt", ""), _LONGEST_MESSAGE),
            )
            self._dialogs[tab] = _Asked(question, settle)
        else:
            self._dialogs.pop(tab, None)
        self._changed()

    def _choose_files(self, tab: Tab, channel: Channel, event: Json) -> None:
        multiple = event["mode"] != "selectSingle"

        def settle(answer: Answer) -> None:
            if not (answer.accept and answer.files):
                return
            if len(answer.files) > 1 and not multiple:
                raise INVALID_REQUEST("This field takes one file.", param="files")
            paths = [self._resolve_file(path) for path in answer.files]
            channel.post("DOM.setFileInputFiles", {"backendNodeId": event["backendNodeId"], "files": paths})

        if self._engaged and "backendNodeId" in event:
            self._ask(tab, settle, kind="file", site=_site(tab.url), multiple=multiple)

    def _challenge(self, tab: Tab, side: Channel, event: Json) -> None:
        def settle(answer: Answer) -> None:
            given = {"response": "ProvideCredentials", "username": answer.text, "password": answer.password}
            reply = given if answer.accept else {"response": "CancelAuth"}
            side.post(
                "Fetch.continueWithAuth", {"requestId": event["requestId"], "authChallengeResponse": reply}
            )

        challenge = event["authChallenge"]
        realm = printable(challenge["realm"], 200)
        self._ask(tab, settle, kind="auth", site=_site(challenge["origin"]), message=realm)


def printable(text: str, longest: int) -> str:
    """A page's text may hold half a character, which could not be sent on."""
    return text[:longest].encode(errors="replace").decode()


def _site(url: str) -> str:
    try:
        return printable(urlsplit(url).netloc.rpartition("@")[2], 300)
    except ValueError:
        return ""

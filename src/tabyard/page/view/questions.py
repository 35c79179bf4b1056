"""Turns dialogs, pickers, file choosers and HTTP authentication into questions that a viewer can answer."""

import contextlib
import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from tabyard.cdp import Channel, Json
from tabyard.core.errors import TabyardError
from tabyard.core.tasks import Tasks
from tabyard.page.agent import uploading
from tabyard.page.agent.action_context import Chooser
from tabyard.page.prompts.notices import PromptType
from tabyard.page.tabs import Tab, Tabs, Target
from tabyard.page.view.events import Answer
from tabyard.page.view.side import SideChannels
from tabyard.page.view.updates import Question

_CHALLENGES = {"patterns": [{"resourceType": "Document"}], "handleAuthRequests": True}
_LONGEST_MESSAGE = 2000
_CANCEL = "function () { this.dispatchEvent(new Event('cancel', { bubbles: true })) }"
Accept = Callable[[Answer], Awaitable[None]]


@dataclass(frozen=True)
class _Asked:
    question: Question
    accept: Accept
    decline: Callable[[], None]

    async def settle(self, answer: Answer) -> None:
        if answer.accept and (answer.files or self.question.kind != "file"):
            await self.accept(answer)
        else:
            self.decline()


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
        self._tasks = Tasks()
        tabs.prepare(self._watch)

    @property
    def waiting(self) -> bool:
        return any(not tab.channel.closed for tab in self._others)

    def of(self, tab: Tab) -> Question | None:
        asked = self._dialogs.get(tab) or self._others.get(tab)
        return asked.question if asked else None

    async def answer(self, answer: Answer) -> None:
        """Gives the page a viewer's answer.

        A question that has gone, or that someone else has answered, takes no answer.
        """
        waiting = [(held, *each) for held in (self._dialogs, self._others) for each in held.items()]
        for held, tab, asked in waiting:
            if asked.question.id == answer.id:
                del held[tab]
                self._changed()
                try:
                    await asked.settle(answer)
                except TabyardError as refusal:
                    if refusal.kind.status < 500:  # The person may answer again.
                        held.setdefault(tab, asked)
                        self._changed()
                    raise

    def ask(
        self, tab: Tab, accept: Accept, decline: Callable[[], None] = lambda: None, **question: Any
    ) -> None:
        self.withdraw(tab)
        self._others[tab] = _Asked(Question(id=secrets.token_hex(8), **question), accept, decline)
        self._changed()

    async def engage(self, tab: Tab) -> None:
        """A person is at work in this tab, so file choosers and sign-in challenges now wait for them."""
        if not self._engaged:
            self._engaged = True
            self._tabs.hold_file_choosers(self, True)
            self._tabs.prompts.claim(self, PromptType.HTTP_AUTHENTICATION)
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
        self._tabs.prompts.release(self)

    def withdraw(self, tab: Tab) -> None:
        if asked := self._others.pop(tab, None):
            asked.decline()
            self._changed()

    def forget_closed_tabs(self) -> None:
        for held in (self._dialogs, self._others, self._challenged):
            for tab in [tab for tab in held if tab.channel.closed]:
                del held[tab]

    async def close(self) -> None:
        await self._tasks.cancel()

    def _watch(self, target: Target) -> None:
        if not (tab := target.tab) or target.type not in ("page", "iframe"):
            return
        channel = target.channel
        channel.on("Page.fileChooserOpened", lambda event: self._chooser_opened(tab, channel, event))
        if target.type == "page":
            channel.on("Page.javascriptDialogOpening", lambda _: self._note_dialog(tab))
            channel.on("Page.javascriptDialogClosed", lambda _: self._note_dialog(tab))
            channel.on("Page.frameNavigated", lambda event: self._navigated(tab, event["frame"]))
            self._note_dialog(tab)

    def _navigated(self, tab: Tab, frame: Json) -> None:
        if frame["id"] == tab.id:
            self.withdraw(tab)

    def _note_dialog(self, tab: Tab) -> None:
        async def accept(answer: Answer) -> None:
            tab.channel.post("Page.handleJavaScriptDialog", {"accept": True, "promptText": answer.text})

        def decline() -> None:
            tab.channel.post("Page.handleJavaScriptDialog", {"accept": False})

        if dialog := tab.dialog:
            question = Question(
                id=secrets.token_hex(8),
                kind=dialog["type"],
                site=_site(dialog["url"]),
                message=printable(dialog["message"], _LONGEST_MESSAGE),
                default=printable(dialog.get("defaultPrompt", ""), _LONGEST_MESSAGE),
            )
            self._dialogs[tab] = _Asked(question, accept, decline)
        else:
            self._dialogs.pop(tab, None)
        self._changed()

    def _chooser_opened(self, tab: Tab, channel: Channel, event: Json) -> None:
        if self._engaged and "backendNodeId" in event:
            multiple = event["mode"] != "selectSingle"
            chooser = Chooser(channel, event["frameId"], event["backendNodeId"], multiple)
            self._tasks.spawn(self._choose_files(tab, chooser))

    async def _choose_files(self, tab: Tab, chooser: Chooser) -> None:
        try:
            channel, field = await uploading.field_of(chooser)
            attributes = await uploading.attributes_of(channel, field)
        except TabyardError:
            return  # The page has gone.

        def decline() -> None:
            channel.post("Runtime.callFunctionOn", {"objectId": field, "functionDeclaration": _CANCEL})

        async def accept(answer: Answer) -> None:
            paths = [self._resolve_file(path) for path in answer.files]
            uploading.check_fit(answer.files, paths, attributes)
            await uploading.set_files(channel, field, paths)

        self.ask(
            tab,
            accept,
            decline,
            kind="file",
            site=_site(tab.url),
            multiple=chooser.multiple,
            folder="webkitdirectory" in attributes,
            accept_types=printable(attributes.get("accept", ""), _LONGEST_MESSAGE),
        )

    def _challenge(self, tab: Tab, side: Channel, event: Json) -> None:
        def reply(**response: str) -> None:
            side.post(
                "Fetch.continueWithAuth", {"requestId": event["requestId"], "authChallengeResponse": response}
            )

        async def accept(answer: Answer) -> None:
            reply(response="ProvideCredentials", username=answer.text, password=answer.password)

        challenge = event["authChallenge"]
        question = {"site": _site(challenge["origin"]), "message": printable(challenge["realm"], 200)}
        self.ask(tab, accept, lambda: reply(response="CancelAuth"), kind="auth", **question)


def printable(text: str, longest: int) -> str:
    """A page's text may hold half a character, which could not be sent on."""
    return text[:longest].encode(errors="replace").decode()


def _site(url: str) -> str:
    try:
        return printable(urlsplit(url).netloc.rpartition("@")[2], 300)
    except ValueError:
        return ""

"""Answers each of Chrome's prompts in one browser, unless a client or a person does."""

import contextlib
import re

from tabyard.core.tasks import Tasks
from tabyard.page.logins.vault import Vault
from tabyard.page.prompts.challenges import Challenges
from tabyard.page.prompts.hooks import hook_prompts
from tabyard.page.prompts.links import report_links
from tabyard.page.prompts.notices import PromptType
from tabyard.page.prompts.stalls import Stalls
from tabyard.page.tabs import Tab, Tabs, Target

# What a client sends when it means to answer a kind itself.
_CLAIMS = {
    b"handleAuthRequests": PromptType.HTTP_AUTHENTICATION,
    b"Network.setRequestInterception": PromptType.HTTP_AUTHENTICATION,
    b"authRequired": PromptType.HTTP_AUTHENTICATION,  # A phase of an intercept in WebDriver BiDi.
    b"WebAuthn.enable": PromptType.PASSKEY,
    b"FedCm.enable": PromptType.IDENTITY,
    b"DeviceAccess.enable": PromptType.DEVICE,
    b"Page.setInterceptFileChooserDialog": PromptType.FILE_CHOOSER,
}
_claim_in = re.compile(b'"(%s)"' % b"|".join(map(re.escape, _CLAIMS))).search
_turns_off = re.compile(rb'"(?:enabled|handleAuthRequests)":\s*false').search


class Dismisser:
    def __init__(self, tabs: Tabs, vault: Vault) -> None:
        self._tabs = tabs
        self._tasks = Tasks()
        self._stalls: dict[Tab, Stalls] = {}
        self._watched: dict[Target, contextlib.ExitStack] = {}
        self._clients = 0
        self.challenges = Challenges(tabs, vault, self._tasks)
        vault.on_logins = self.challenges.prepare

    def start(self) -> None:
        self._tabs.prompts.on_claims_changed = self._claims_changed
        self._tabs.dismiss_file_choosers()
        self._tabs.prepare(self._watch)
        self._tabs.on_gone(self._gone)

    async def close(self) -> None:
        await self._tasks.cancel()

    def client_joined(self) -> None:
        self._clients += 1

    def client_sent(self, command: bytes) -> None:
        if (found := _claim_in(command)) and not _turns_off(command):
            self._tabs.prompts.claim(self, _CLAIMS[found[1]])

    def client_left(self) -> None:
        self._clients -= 1
        if not self._clients:
            self._tabs.prompts.release(self)

    def _claims_changed(self) -> None:
        self.challenges.intercept()
        self._tabs.hold_file_choosers(self, self._tabs.prompts.is_claimed(PromptType.FILE_CHOOSER))

    def _watch(self, target: Target) -> None:
        if not (tab := target.tab) or target.type not in ("page", "iframe"):
            return
        stops = self._watched[target] = contextlib.ExitStack()
        hook_prompts(self._tabs, target, stops)
        report_links(self._tabs, target, stops)
        self.challenges.watch(target, stops)
        self._stalls.setdefault(tab, Stalls(tab, self._tasks, self.challenges.stopped)).watch(
            target.channel, stops
        )

    def _gone(self, target: Target) -> None:
        if stops := self._watched.pop(target, None):
            stops.close()
        if target.tab and target.type == "page":
            self._stalls.pop(target.tab, None)

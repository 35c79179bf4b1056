"""Carries text between a person's clipboard and the browser's own."""

import secrets
import time
from collections.abc import Callable

from tabyard.page.agent import pasting
from tabyard.page.agent.probe import Probe, script
from tabyard.page.keyboard import Keyboard
from tabyard.page.keys import parse_chord
from tabyard.page.tabs import Tab, Tabs
from tabyard.page.view.events import MAX_TEXT, Paste
from tabyard.page.view.focus import Focus
from tabyard.page.view.listening import Listening
from tabyard.page.view.updates import Copied

_PUT = script(__package__, "scripts", "put_on_clipboard")
_PERSONS_SECONDS = 10
"""A copy this soon after a person's input is theirs. Its text is offered to viewers for as long again."""


class Clipboard:
    def __init__(
        self, tabs: Tabs, focus: Focus, holds_credential: Callable[[str], bool], changed: Callable[[], None]
    ) -> None:
        self.copied: Copied | None = None
        self._browser = tabs.connection.browser
        self._focus = focus
        self._holds_credential = holds_credential
        self._changed = changed
        self._listening = Listening(tabs, "copies", self._heard, page_script="clipboard_writes")
        self._held = ""
        """The text of the browser's clipboard, if that is known and may be pasted."""
        self._person_at = self._copied_at = float("-inf")

    def start(self) -> None:
        self._listening.start()
        # Full Chrome lets any page's copy button work, and the headless shell lets none.
        allowed = {"permission": {"name": "clipboard-write"}, "setting": "granted"}
        self._browser.post("Browser.setPermission", allowed)

    def stop(self) -> None:
        self._listening.stop()
        self.copied, self._held = None, ""

    def note_person(self) -> None:
        self._person_at = time.monotonic()

    def forget_old_text(self) -> None:
        if self.copied and time.monotonic() - self._copied_at > _PERSONS_SECONDS:
            self.copied = Copied(id=self.copied.id)

    async def paste(self, tab: Tab, paste: Paste) -> None:
        """Chrome's own paste is used where it can be, since only its events are trusted."""
        text = pasting.with_plain_breaks(paste.text)
        keys = parse_chord(["Control", *(["Shift"] if paste.shift else []), "v"])
        is_behind = self.copied and paste.copy_id not in (None, self.copied.id)
        if self._held and (is_behind or text == self._held):
            await Keyboard().press(tab, keys)  # The page's own copy has its formatting too.
            return
        if not text:
            return
        field = (await self._focus.find(tab)).element
        if await _put(field.probe, text):
            self._held = ""
            try:
                await Keyboard().press(tab, keys)
            finally:
                await _put(field.probe, "")  # Or an agent could paste it later.
        elif not (await field.call("beginTyping", "stay")).get("problem"):
            await field.probe.call("beginFilling")
            await pasting.paste(field.probe, text)

    def _heard(self, _tab: Tab, text: str) -> None:
        is_credential = self._holds_credential(text)
        self._held = "" if is_credential else pasting.with_plain_breaks(text)
        if not text or time.monotonic() - self._person_at > _PERSONS_SECONDS:
            return
        copy_id, self._copied_at = secrets.token_hex(8), time.monotonic()
        if is_credential or len(text) > MAX_TEXT:
            self.copied = Copied(id=copy_id, withheld="credential" if is_credential else "length")
        else:
            self.copied = Copied(id=copy_id, text=text)
        self._changed()


async def _put(probe: Probe, text: str) -> bool:
    # A document may copy only just after a gesture, which this counts as.
    gesture = {"expression": "0", "contextId": probe.context_id, "userGesture": True}
    probe.channel.post("Runtime.evaluate", gesture)
    return bool(await probe.run(_PUT, text))

"""The agent's hands and eyes: the same tools that any client has, called as the run's caller."""

import json
import re
from dataclasses import dataclass
from typing import Any

from tabyard.accounts.callers import Caller
from tabyard.core.errors import SESSION_ENDED, TabyardError
from tabyard.runs.model import Ending, RunEndReason
from tabyard.runs.moves import Actions
from tabyard.tools.errors import SESSION_NOT_FOUND
from tabyard.tools.service import Tools

_NODES = 150
_READ_CHARS = 8000
_NOTE_CHARS = 1000
_WHOLE = 10_000_000  # Answers are cut to size here, so none need be stored for later.


@dataclass(frozen=True)
class Sight:
    """What came of a move."""

    page: str = ""
    """Everything in it may have been written by the site."""
    error: str | None = None


class Browsing:
    def __init__(self, tools: Tools, caller: Caller, session_id: str, base_url: str) -> None:
        self.url: str | None = None
        self._tools = tools
        self._caller = caller
        self._session_id = session_id
        self._base_url = base_url
        self._tree = ""

    async def call(self, operation: str, **arguments: Any) -> dict[str, Any]:
        # A run is a person's errand, not a crawl, and robots.txt commonly closes sign-in pages.
        fixed = {"session_id": self._session_id, "respect_robots": False, "max_inline_chars": _WHOLE}
        try:
            answer = await self._tools.call(
                self._caller,
                "browser_session",
                {"operation": operation, **fixed, **arguments},
                base_url=self._base_url,
            )
        except TabyardError as error:
            if error.kind in (SESSION_NOT_FOUND, SESSION_ENDED):
                raise Ending(RunEndReason.BROWSER_ENDED, "The run's browser has ended.") from None
            raise
        self.url = answer.data.get("url") or self.url
        return answer.data

    async def look(self, query: str | None = None, cursor: str | None = None) -> Sight:
        view = {"interactive_only": False, "max_nodes": _NODES, "query": query or None}
        try:
            snapshot = (await self.call("snapshot", cursor=cursor or None, **view))["snapshot"]
        except TabyardError as error:
            return Sight(error=error.message)
        self._tree = snapshot["tree"]
        notes = [_note(name, snapshot[name]) for name in ("url", "dialog", "tabs") if name in snapshot]
        return Sight("\n".join([*notes, self._tree]))

    async def act(self, actions: Actions) -> Sight:
        """A look follows every action, which saves a request to the model each time."""
        try:
            acted = await self.call("act", actions=actions)
        except TabyardError as error:
            return Sight(error=error.message)
        effects = [_note("effect", each["result"]) for each in acted["actionResults"] if each.get("result")]
        seen = await self.look()
        page = seen.page or f"There is no snapshot: {seen.error}"
        return Sight("\n".join([*effects, page]), acted.get("error"))

    async def read(self, offset: int) -> Sight:
        try:
            text = (await self.call("read", formats=["markdown"]))["content"]["markdown"] or ""
        except TabyardError as error:
            return Sight(error=error.message)
        end = offset + _READ_CHARS
        more = f"\n… {len(text) - end} more characters. Read on with offset {end}." if end < len(text) else ""
        return Sight(f"{_note('url', self.url)}\n{text[offset:end]}{more}")

    def name_of(self, ref: str) -> str:
        """What a person would call the element, since a ref means nothing to them."""
        found = re.search(rf'^ *{re.escape(ref)} \[[^\]]*\] ("(?:[^"\\]|\\.)+")', self._tree, re.MULTILINE)
        return found[1] if found else ref


def _note(name: str, value: object) -> str:
    return f"{name}: {json.dumps(value, ensure_ascii=False)[:_NOTE_CHARS]}"

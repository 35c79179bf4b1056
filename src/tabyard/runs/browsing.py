"""Looks at and acts on pages for a run, with the same tools that any client has, as the run's caller."""

import json
import re
from dataclasses import dataclass
from typing import Any

from tabyard.accounts.callers import Caller
from tabyard.core.errors import OUTCOME_UNKNOWN, SESSION_ENDED, TabyardError
from tabyard.core.timeline import TOOL_CALLER, Actor
from tabyard.runs.model import Ending, RunEndReason
from tabyard.runs.moves import Actions
from tabyard.tools.errors import SESSION_NOT_FOUND
from tabyard.tools.service import Tools
from tabyard.usage.admission import BUDGET_EXCEEDED

_NODES = 150
_READ_CHARS = 8000
_NOTE_CHARS = 1000
_CUT_OFF = ("OUTCOME_UNKNOWN", "INTERRUPTED")
_WHOLE = 10_000_000  # Answers are cut to size here, so none need be stored for later.


@dataclass(frozen=True)
class Observation:
    """What the model is told after a tool call."""

    page: str = ""
    """Everything in it may have been written by the site."""
    error: str | None = None
    cut_off: bool = False
    """Whether the move may have had its effect in spite of the error."""


class Browsing:
    def __init__(
        self, tools: Tools, caller: Caller, session_id: str, base_url: str, *, respect_robots: bool = True
    ) -> None:
        self.url: str | None = None
        self._tools = tools
        self._caller = caller
        self._session_id = session_id
        self._base_url = base_url
        self._respect_robots = respect_robots
        self._tree = ""

    async def call(self, operation: str, **arguments: Any) -> dict[str, Any]:
        fixed = {
            "session_id": self._session_id,
            "respect_robots": self._respect_robots,
            "max_inline_chars": _WHOLE,
        }
        as_run = TOOL_CALLER.set(Actor.RUN)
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
            if error.kind is BUDGET_EXCEEDED:
                raise Ending(RunEndReason.BUDGET_EXCEEDED, error.message) from None
            raise
        finally:
            TOOL_CALLER.reset(as_run)
        self.url = answer.data.get("url") or self.url
        return answer.data

    async def look(self, query: str | None = None, cursor: str | None = None) -> Observation:
        view = {"interactive_only": False, "max_nodes": _NODES, "query": query or None}
        try:
            snapshot = (await self.call("snapshot", cursor=cursor or None, **view))["snapshot"]
        except TabyardError as error:
            return Observation(error=error.message)
        self._tree = snapshot["tree"]
        notes = [_note(name, snapshot[name]) for name in ("url", "dialog", "tabs") if name in snapshot]
        return Observation("\n".join([*notes, self._tree]))

    async def act(self, actions: Actions) -> Observation:
        """A look follows every action, which saves a request to the model each time."""
        try:
            acted = await self.call("act", actions=actions)
        except TabyardError as error:
            if error.kind is not OUTCOME_UNKNOWN:
                return Observation(error=error.message)
            acted = {"actionResults": [], "error": error.message, "code": "OUTCOME_UNKNOWN"}
        effects = [_note("effect", each["result"]) for each in acted["actionResults"] if each.get("result")]
        seen = await self.look()
        page = seen.page or f"There is no snapshot: {seen.error}"
        return Observation("\n".join([*effects, page]), acted.get("error"), acted.get("code") in _CUT_OFF)

    async def read_part(self, actions: Actions) -> Observation:
        """For an action that reads a table or a field."""
        try:
            acted = await self.call("act", actions=actions)
        except TabyardError as error:
            return Observation(error=error.message)
        if error_text := acted.get("error"):
            return Observation(error=error_text)
        text = json.dumps(acted["actionResults"][0]["result"], ensure_ascii=False)
        more = f"\n… {len(text) - _READ_CHARS} more characters were cut." if len(text) > _READ_CHARS else ""
        return Observation(text[:_READ_CHARS] + more)

    async def read(self, offset: int) -> Observation:
        try:
            text = (await self.call("read", formats=["markdown"]))["content"]["markdown"] or ""
        except TabyardError as error:
            return Observation(error=error.message)
        end = offset + _READ_CHARS
        more = f"\n… {len(text) - end} more characters. Read on with offset {end}." if end < len(text) else ""
        return Observation(f"{_note('url', self.url)}\n{text[offset:end]}{more}")

    def with_names(self, summary: str) -> str:
        """Says what a person would call each element, since a ref means nothing to them."""

        def name_of(ref: re.Match[str]) -> str:
            found = re.search(rf'^ *{ref[0]} \[[^\]]*\] ("(?:[^"\\]|\\.)+")', self._tree, re.MULTILINE)
            return found[1] if found else ref[0]

        return re.sub(r"(?<= )@e[0-9]+\b", name_of, summary)


def _note(name: str, value: object) -> str:
    return f"{name}: {json.dumps(value, ensure_ascii=False)[:_NOTE_CHARS]}"

"""Notes calls of the tools and of /computer in their session's timeline, without what they typed."""

import contextlib
import time
from collections.abc import Sequence

from tabyard.core import actions, computer
from tabyard.core.errors import TabyardError
from tabyard.core.timeline import Actor, EventKind, EventLevel
from tabyard.page.agent.pasting import HOLDS
from tabyard.page.keys import parse_chord
from tabyard.page.logins.masking import MASK
from tabyard.sessions.model import Session
from tabyard.sessions.timeline import SessionTimelines
from tabyard.tools.answers import Data
from tabyard.tools.requests import SessionCall

_LONGEST_LINE = 1000
_LONGEST_ADDRESS = 2000
_UNKNOWN_KEY = "There is no such key."


class CallEvent:
    """Made as a call begins, and told once how it went."""

    def __init__(self, timelines: SessionTimelines, tool: str, operation: str | None, actor: Actor) -> None:
        self._timelines = timelines
        self._tool = tool
        self._operation = operation
        self._actor = actor
        self._title = f"{tool} {operation}" if operation else tool
        self._began = time.time()

    def answered(self, session: Session, call: SessionCall, data: Data) -> None:
        tried = list(zip(call.actions, data.get("actionResults", ()), strict=False))
        lines = [_action_line(action, outcome) for action, outcome in tried]
        failed = [line for line, (_, outcome) in zip(lines, tried, strict=True) if not outcome["success"]]
        if data.get("success", True):
            what = "; ".join(lines) or call.url or data.get("handoffState")
            text, code = f"{self._title}: {what}" if what else self._title, None
        else:
            text = f"{self._title}: {failed[0]}" if failed else f"{self._title} failed: {data['error']}"
            code = data.get("code") or "FAILED"
        self._add(session, text, code, lines, data.get("url"))

    def used_computer(self, session: Session, action: computer.Action, result: computer.ActionResult) -> None:
        point = getattr(action, "coordinates", None)
        what = self._title + (" at {:g}, {:g}".format(*point) if point else "")
        if result.error:
            self._add(session, f"{what} failed: {result.error}", "browser_error")
        else:
            self._add(session, what, None)

    def refused(self, session: Session, error: TabyardError, code: str) -> None:
        # An event added long after the end could outlast the rest of the timeline.
        if session.ended_at is None or session.ended_at.timestamp() >= self._began:
            quotes_a_key = error.param in ("keys", "hold_keys") and error.message.startswith(
                f"{error.param}:"
            )
            self._add(
                session, f"{self._title} was refused: {_UNKNOWN_KEY if quotes_a_key else error.message}", code
            )

    def _add(
        self, session: Session, text: str, code: str | None, lines: Sequence[str] = (), url: str | None = None
    ) -> None:
        details = {"name": self._tool, "operation": self._operation, "success": code is None, "code": code}
        self._timelines.add(
            session,
            EventKind.TOOL,
            EventLevel.ERROR if code else EventLevel.INFO,
            _one_line(text),
            actor=self._actor,
            duration_ms=max(0, round((time.time() - self._began) * 1000)),
            page_url=url[:_LONGEST_ADDRESS] if url else None,
            tool=details | {"actions": [_one_line(line) for line in lines] or None},
        )


def _action_line(action: actions.Action, outcome: Data) -> str:
    subject = next(filter(None, (getattr(action, name, None) for name in ("url", "tab", "selector"))), None)
    if isinstance(action, actions.Pointing) and action.x is not None:
        subject = f"at {action.x:g}, {action.y:g}"
    line = " ".join(filter(None, (action.type, _key_of(action), subject and str(subject))))
    if not outcome["success"]:
        return f"{line} failed: {_without_input(outcome.get('error', ''), action)}"
    warning = outcome.get("result", {}).get("warning")
    return f"{line} ({_without_input(warning, action)})" if warning else line


def _key_of(action: actions.Action) -> str | None:
    """Only a key with a name, such as Enter. Single characters could spell a password."""
    if isinstance(action, actions.Press):
        with contextlib.suppress(TabyardError):
            if not any(key.text and key.text.strip() for key in parse_chord([action.key])):
                return action.key
    return None


def _without_input(message: str, action: actions.Action) -> str:
    """A refusal may quote what was to be typed, which no field has held, and so no mask knows."""
    match action:
        case actions.Press() if message.startswith("key:"):
            return _UNKNOWN_KEY
        case actions.Fill() if HOLDS in message:
            return message.partition(HOLDS)[0]
        case actions.Type(text=typed) | actions.Fill(text=typed) | actions.AnswerDialog(text=str(typed)) if (
            typed
        ):
            return message.replace(typed, MASK)
        case actions.ExecuteJavaScript(args=given):
            for argument in given:
                if argument and isinstance(argument, str):
                    message = message.replace(argument, MASK)
    return message


def _one_line(text: str) -> str:
    line = " ".join(text.split())
    # Whole words only, since a password that was cut in two would escape its mask.
    return line if len(line) <= _LONGEST_LINE else line[:_LONGEST_LINE].rpartition(" ")[0] + " …"

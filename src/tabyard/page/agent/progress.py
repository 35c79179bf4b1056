"""What a list of actions has done so far, so that a call which is cut off can still say what ran."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from tabyard.core.actions import Action
from tabyard.core.errors import INTERRUPTED, OUTCOME_UNKNOWN, TabyardError
from tabyard.page.agent.action_context import ActionContext
from tabyard.page.agent.replies import Acted, CapturedState, Outcome, Picture, Snapshot
from tabyard.page.tabs import Tab


@dataclass
class Attempt:
    """One action, from its start to its outcome."""

    id: str
    action: Action
    began: float = field(default_factory=time.monotonic)
    context: ActionContext | None = None
    candidates: list[str] = field(default_factory=list)

    def outcome(self, failure: TabyardError | None, *, recovered: bool = False) -> Outcome:
        result = self.context.result if self.context else {}
        return Outcome(
            id=self.id,
            type=self.action.type,
            success=not failure,
            result=result or (None if failure else {}),
            error=failure and failure.message.encode(errors="replace").decode(),
            code=failure and failure.kind.code,
            candidates=self.candidates or None,
            execution_time=milliseconds_since(self.began),
            timestamp=epoch_ms(),
            description=self.action.description,
            recovered=recovered or None,
            js_result=result.get("result"),
        )


@dataclass
class Progress:
    asked: Sequence[Action]
    check: Callable[[], None] = lambda: None
    """Raises if no more actions may begin."""
    outcomes: list[Outcome] = field(default_factory=list)
    screenshots: list[Picture] = field(default_factory=list)
    captured: list[CapturedState] = field(default_factory=list)
    status: int | None = None
    tab: Tab | None = None
    current: Attempt | None = None
    is_over: bool = False
    """No more actions are to run."""

    def acted(self, url: str, title: str, snapshot: Snapshot | None = None) -> Acted:
        return Acted(
            url=url,
            title=title,
            http_status=self.status,
            outcomes=self.outcomes,
            screenshots=self.screenshots,
            captured_states=self.captured,
            snapshot=snapshot,
        )

    def stopped_by(self, cause: TabyardError) -> Acted:
        """The answer so far, without asking the browser. If no action had begun, the cause is raised."""
        if self.tab is None:
            raise cause
        if not self.is_over:
            ran = len(self.outcomes)
            cut = self.current or Attempt("", self.asked[ran])
            # A lone action may be a step of scrape_with_actions, whose earlier steps are not known here.
            said = cause.message + (
                f" Of {len(self.asked)} actions, {ran} had run." if self.asked[1:] else ""
            )
            if cut.context and cut.context.sent_input:
                failure = OUTCOME_UNKNOWN(f"{said} This action had sent input, and may have had its effect.")
            else:
                failure = INTERRUPTED(f"{said} This action sent no input, and none after it ran.")
            self.outcomes.append(cut.outcome(failure))
        return self.acted(self.tab.url, "")


def milliseconds_since(began: float) -> int:
    return round((time.monotonic() - began) * 1000)


def epoch_ms() -> int:
    return round(time.time() * 1000)

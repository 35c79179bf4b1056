"""Builds the fields that several tools' answers share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from pydantic import BaseModel

from tabyard.page.agent.replies import Acted, Outcome, Where

Data = dict[str, Any]

PICTURES = ("screenshot", "screenshots")
BYTES = "base64"
"""A downloaded file that is not text."""
LINK = "handoffUrl"
"""It holds a path until the answer is otherwise complete."""
NO_LINK = "This key lacks the url scope, so it gets no link. The person needs the interactive view."


@dataclass(frozen=True)
class ToolResult:
    data: Data
    credits: int
    warnings: list[str] = field(default_factory=list)
    replayed: bool = False
    """Whether it is an earlier call's answer, given again for its idempotency key."""


def written(reply: BaseModel) -> Data:
    return reply.model_dump(mode="json", by_alias=True, exclude_none=True)


def present(**fields: Any) -> Data:
    return {name: value for name, value in fields.items() if value is not None}


def epoch_ms(moment: datetime) -> int:
    return int(moment.timestamp() * 1000)


def first_failure(outcomes: Sequence[Outcome]) -> Outcome | None:
    return next((outcome for outcome in outcomes if not outcome.success), None)


def warnings_of(acted: Acted) -> list[str]:
    return [str(warning) for each in acted.outcomes if (warning := (each.result or {}).get("warning"))]


def verdict(acted: Acted) -> Data:
    """Success means that every action succeeded, even where the caller chose to go on past a failure."""
    if (failed := first_failure(acted.outcomes)) is None:
        return {"success": True}
    snapshot = acted.snapshot and written(acted.snapshot)
    return present(success=False, error=failed.error, code=_code(failed), snapshot=snapshot)


def was_refused(data: Mapping[str, Any]) -> bool:
    """Whether an answer's actions ended with one that failed."""
    return any(not outcome["success"] for outcome in (data.get("actionResults") or ())[-1:])


def http_error(where: Where) -> str | None:
    return f"The site answered HTTP {where.http_status}." if (where.http_status or 0) >= 400 else None


def action_report(acted: Acted, asked: int) -> Data:
    succeeded = sum(outcome.success for outcome in acted.outcomes)
    return verdict(acted) | present(
        httpStatus=acted.http_status,
        actionResults=[written(outcome) | present(code=_code(outcome)) for outcome in acted.outcomes],
        screenshots=[written(picture) for picture in acted.screenshots],
        capturedStates=[written(state) for state in acted.captured_states] or None,
        stats={
            "totalActions": asked,
            "actionsExecuted": len(acted.outcomes),
            "successfulActions": succeeded,
            "failedActions": len(acted.outcomes) - succeeded,
            "executionTime": sum(outcome.execution_time for outcome in acted.outcomes),
        },
    )


def _code(outcome: Outcome) -> str | None:
    return outcome.code and outcome.code.upper()

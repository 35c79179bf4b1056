"""The types for a run, its steps, and the request for one."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from enum import StrEnum
from typing import Any

from tabyard.core.entries import ProfileMode
from tabyard.core.errors import ErrorCode

RUNS_UNAVAILABLE = ErrorCode("runs_unavailable", 503, "The server has no model to run tasks with.")
BROWSER_OWNED = ErrorCode("browser_owned_by_run", 409, "A run is working in the browser.")
BROWSER_IN_USE = ErrorCode("browser_in_use_by_person", 409, "A person is signing in to the run's profile.")
PROFILE_MISMATCH = ErrorCode("profile_mismatch", 409, "The run would change its identity.")


class RunStatus(StrEnum):
    RUNNING = "running"
    WAITING = "waiting"
    COMPLETED = "completed"
    FAILED = "failed"
    CANCELLED = "cancelled"


class RunEndReason(StrEnum):
    FINISHED = "finished"
    CANCELLED = "cancelled"
    GAVE_UP = "gave_up"
    MAX_STEPS = "max_steps"
    TIMEOUT = "timeout"
    HANDOFF_EXPIRED = "handoff_expired"
    MODEL_ERROR = "model_error"
    BROWSER_ENDED = "browser_ended"
    KEY_REVOKED = "key_revoked"
    BUDGET_EXCEEDED = "budget_exceeded"
    INTERRUPTED = "interrupted"
    INTERNAL_ERROR = "internal_error"

    @property
    def status(self) -> RunStatus:
        if self is RunEndReason.FINISHED:
            return RunStatus.COMPLETED
        return RunStatus.CANCELLED if self is RunEndReason.CANCELLED else RunStatus.FAILED


class Ending(Exception):
    """How a run ends, well or badly. Raising it stops the agent."""

    def __init__(
        self,
        reason: RunEndReason,
        error: str | None = None,
        result: Any = None,
        *,
        task_done: bool | None = None,
    ) -> None:
        super().__init__(reason)
        self.reason = reason
        self.error = error
        self.result = result
        self.task_done = task_done


@dataclass(frozen=True)
class RunRequest:
    task: str = field(repr=False)
    profile_id: str | None = None
    browser_id: str | None = None
    credential_ids: Sequence[str] | None = None
    """With None, a continuation has those of the run before it."""
    continue_from: str | None = None
    output_schema: dict[str, Any] | None = None
    max_steps: int | None = None
    timeout: int | None = None
    """In seconds."""
    record: bool | None = None
    timeline: bool | None = None
    timeline_bodies: bool = False
    video: bool = False
    respect_robots: bool = True
    profile_mode: ProfileMode = "default"


@dataclass(frozen=True)
class RunUsage:
    input_tokens: int = 0
    output_tokens: int = 0
    requests: int = 0


@dataclass(frozen=True)
class RunHandoff:
    reason: str = field(repr=False)
    path: str | None = field(repr=False)
    """The person's link, from the server's root. None for a caller without the url scope."""
    expires_at: datetime


@dataclass(frozen=True)
class Run:
    id: str
    project_id: str
    key_id: str
    status: RunStatus
    task: str = field(repr=False)
    browser_id: str
    profile_id: str | None
    credential_ids: list[str]
    continue_from: str | None
    created_at: datetime
    request: RunRequest = field(repr=False)
    usernames: list[str] = field(repr=False)
    task_done: bool | None = None
    """What the agent said of its task. None if it stopped, or has yet to, without saying."""
    warnings: list[str] = field(default_factory=list)
    token_cost: Decimal = Decimal(0)
    result: Any = field(default=None, repr=False)
    end_reason: RunEndReason | None = None
    error: str | None = field(default=None, repr=False)
    handoff: RunHandoff | None = None
    step_count: int = 0
    usage: RunUsage = field(default_factory=RunUsage)
    ended_at: datetime | None = None


@dataclass(frozen=True)
class Step:
    number: int
    kind: str
    summary: str = field(repr=False)
    detail: dict[str, Any] = field(repr=False)
    created_at: datetime

"""The JSON bodies that the routes for runs take and answer."""

from datetime import datetime
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from tabyard.api.admin.usage import Money
from tabyard.api.bodies import Body
from tabyard.api.urls import PublicUrls
from tabyard.core.entries import ProfileMode
from tabyard.runs.model import Run, RunEndReason, RunStatus, RunUsage

Id = Annotated[str, Field(min_length=1, max_length=64)]


class NewRun(Body):
    task: str = Field(min_length=1, max_length=20_000)
    """What to do, in plain words."""
    profile_id: Id | None = None
    """The identity to work as. If a browser holds the profile, the run works in that browser."""
    profile_mode: ProfileMode = "default"
    """`shared` gives the run a browser of its own, which shares the profile with others."""
    browser_id: Id | None = None
    """A session to work in. By default the run gets a browser of its own."""
    credential_ids: list[Id] | None = Field(None, max_length=20)
    """Logins that the agent may type without seeing them."""
    continue_from: Id | None = None
    """An ended run, whose identity, browser, credentials and outcome this one takes over."""
    output_schema: dict[str, Any] | None = None
    """A JSON Schema that the result must fit. Without one, the result is text."""
    max_steps: int | None = None
    timeout: int | None = None
    """In seconds, not counting time spent waiting for a person."""
    record: bool | None = None
    """Keep a recording of the run's browser. By default, as the project has chosen."""
    timeline: bool | None = None
    """False keeps no timeline of the run's browser."""
    timeline_bodies: bool = False
    """Keep the bodies of requests and responses in the timeline too."""
    video: bool = False
    """Keep a video of what the browser shows."""
    respect_robots: bool = True
    """False lets the agent visit pages that robots.txt disallows."""


class RunAgain(Body):
    max_steps: int | None = None
    """By default, as the earlier run had it."""
    timeout: int | None = None
    """In seconds. By default, as the earlier run had it."""


class RunHandoffAnswer(BaseModel):
    reason: str
    url: str | None
    expires_at: datetime


class RunAnswer(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    id: str
    status: RunStatus
    task_done: bool | None
    """Whether the task was done, by the agent's own word. Null until it says, and if it stops without."""
    task: str
    browser_id: str
    profile_id: str | None
    credential_ids: list[str]
    continue_from: str | None
    result: Any
    """Text, or a value that fits `output_schema`. Null unless the run is completed."""
    end_reason: RunEndReason | None
    error: str | None
    warnings: list[str]
    handoff: RunHandoffAnswer | None
    """What a waiting run needs of a person. Its `url` is null without the `url` scope."""
    step_count: int
    usage: RunUsage
    token_cost: Money
    """What its tokens cost, at the server's prices."""
    created_at: datetime
    ended_at: datetime | None

    @classmethod
    def of(cls, run: Run, urls: PublicUrls) -> "RunAnswer":
        handoff = None
        if asked := run.handoff:
            url = asked.path and urls.http(asked.path)
            handoff = RunHandoffAnswer(reason=asked.reason, url=url, expires_at=asked.expires_at)
        return cls.model_validate(vars(run) | {"handoff": handoff})


class RunList(BaseModel):
    data: list[RunAnswer]
    next_cursor: str | None


class RunStepAnswer(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    number: int
    kind: str
    """The tool that the model called, or `message` or `invalid_call`."""
    summary: str
    detail: dict[str, Any]
    """Whichever there are of `arguments`, `thought`, `url` and `error`."""
    created_at: datetime


class RunStepList(BaseModel):
    data: list[RunStepAnswer]

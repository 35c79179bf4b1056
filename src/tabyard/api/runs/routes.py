"""Routes that start, list, read, follow and cancel runs."""

import asyncio
import itertools
from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, Header, Query, Request
from fastapi.sse import KEEPALIVE_COMMENT, EventSourceResponse, format_sse_event
from starlette.responses import StreamingResponse

from tabyard.api.auth import Reader, Writer, identify
from tabyard.api.runs.bodies import NewRun, RunAgain, RunAnswer, RunList, RunStepAnswer, RunStepList
from tabyard.api.services import Served, Services
from tabyard.api.urls import PublicUrls, Urls
from tabyard.core.errors import TabyardError
from tabyard.runs.model import RunRequest, RunStatus

router = APIRouter(prefix="/v1/runs", tags=["Runs"])

_POLL_SECONDS = 0.25
_POLLS_A_PING = 60
_LAST_STEP = 2**31 - 1
_AS_BEFORE = RunAgain()
_EVENT = {
    "type": "object",
    "required": ["event", "data"],
    "properties": {"event": {"enum": ["step", "run"]}, "id": {"type": "string"}, "data": {"type": "string"}},
}


@router.post("", status_code=201)
async def create_run(body: NewRun, caller: Writer, services: Served, urls: Urls) -> RunAnswer:
    """Have the agent carry out a task. This answers once the run has its browser."""
    return RunAnswer.of(await services.runs.start(caller, RunRequest(**dict(body)), urls.base), urls)


@router.get("")
async def list_runs(
    caller: Reader,
    services: Served,
    urls: Urls,
    status: RunStatus | None = None,
    limit: Annotated[int, Query(ge=1, le=100)] = 50,
    cursor: str | None = None,
) -> RunList:
    """The project's runs, newest first."""
    found = await services.runs.page(caller, cursor, limit + 1, status)
    return RunList(
        data=[RunAnswer.of(run, urls) for run in found[:limit]],
        next_cursor=found[limit - 1].id if len(found) > limit else None,
    )


@router.get("/{run_id}")
async def get_run(run_id: str, caller: Reader, services: Served, urls: Urls) -> RunAnswer:
    """A run's status and token use, and its result once it has one."""
    return RunAnswer.of(await services.runs.get(caller, run_id), urls)


@router.post("/{run_id}/cancel")
async def cancel_run(run_id: str, caller: Writer, services: Served, urls: Urls) -> RunAnswer:
    """Stop the agent, and leave its browser as it is. A run that has ended stays as it ended."""
    return RunAnswer.of(await services.runs.cancel(caller, run_id), urls)


@router.post("/{run_id}/retry", status_code=201)
async def retry_run(
    run_id: str, caller: Writer, services: Served, urls: Urls, body: RunAgain = _AS_BEFORE
) -> RunAnswer:
    """Start an ended run's task afresh, with the same options. It answers the new run."""
    return RunAnswer.of(await services.runs.retry(caller, run_id, urls.base, **dict(body)), urls)


@router.post("/{run_id}/continue", status_code=201)
async def continue_run(
    run_id: str, caller: Writer, services: Served, urls: Urls, body: RunAgain = _AS_BEFORE
) -> RunAnswer:
    """Take up an ended run's task where it stopped, in the same browser. It answers the new run."""
    return RunAnswer.of(await services.runs.go_on(caller, run_id, urls.base, **dict(body)), urls)


@router.get("/{run_id}/steps")
async def list_run_steps(
    run_id: str, caller: Reader, services: Served, after: Annotated[int, Query(ge=0, le=_LAST_STEP)] = 0
) -> RunStepList:
    """What the agent has done so far, in order."""
    steps = await services.runs.steps(caller, await services.runs.get(caller, run_id), after)
    return RunStepList(data=[RunStepAnswer(**vars(step)) for step in steps])


@router.get(
    "/{run_id}/events",
    response_class=StreamingResponse,
    responses={200: {"content": {"text/event-stream": {"itemSchema": _EVENT}}}},
)
async def follow_run(
    run_id: str,
    request: Request,
    caller: Reader,
    services: Served,
    urls: Urls,
    after: Annotated[int, Header(alias="Last-Event-ID", ge=0, le=_LAST_STEP)] = 0,
) -> StreamingResponse:
    """Server-sent events: `step` for each step, and `run` for each status or warning, until the end."""
    await services.runs.get(caller, run_id)
    headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
    return EventSourceResponse(_events(request, services, urls, run_id, after), headers=headers)


async def _events(
    request: Request, services: Services, urls: PublicUrls, run_id: str, after: int
) -> AsyncIterator[bytes]:
    """Read from the database, since another process may be working on the run."""
    told = None
    for poll in itertools.count(1):
        try:
            # A stream lasts no longer than its key. Hanging up must not cancel a query midway.
            caller = await identify(request)
            run = await asyncio.shield(services.runs.get(caller, run_id))
        except TabyardError:
            return
        has_news = run.step_count > after
        for step in await asyncio.shield(services.runs.steps(caller, run, after)) if has_news else ():
            after, data = step.number, RunStepAnswer(**vars(step)).model_dump_json()
            yield format_sse_event(event="step", id=str(after), data_str=data)
        if told != (run.status, run.handoff, run.warnings):
            told = (run.status, run.handoff, run.warnings)
            yield format_sse_event(event="run", data_str=RunAnswer.of(run, urls).model_dump_json())
        if run.ended_at:
            return
        if poll % _POLLS_A_PING == 0:
            yield KEEPALIVE_COMMENT
        await asyncio.sleep(_POLL_SECONDS)

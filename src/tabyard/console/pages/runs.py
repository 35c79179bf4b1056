"""The dashboard's pages that start runs, and show a run's steps beside its browser."""

import contextlib
import json

from fastapi import Response

from tabyard.api.runs.bodies import NewRun
from tabyard.console.guard import project_router
from tabyard.console.pages.session import profile_of
from tabyard.console.requests import InProject, ProjectRequest
from tabyard.core.errors import TabyardError
from tabyard.runs.model import Run, RunRequest
from tabyard.sessions.access import Grant
from tabyard.sessions.model import LIVE, UNENDED, Session

router = project_router()
_PAGE_SIZE = 25


@router.get("/runs")
async def list_runs(request: InProject, cursor: str | None = None) -> Response:
    services, caller = request.services, request.caller
    found = await services.runs.page(caller, cursor, _PAGE_SIZE + 1)
    return await request.page(
        "runs.html",
        "runs",
        runs=found[:_PAGE_SIZE],
        cursor=cursor,
        older=found[_PAGE_SIZE - 1].id if len(found) > _PAGE_SIZE else None,
        unavailable=services.runs.unavailable,
        profiles=[each for each in await services.profiles.of_project(caller) if each.status == "READY"],
        credentials=await services.credentials.of_project(caller),
        records=(await services.accounts.projects.get(caller.project_id)).record,
    )


@router.post("/runs")
async def start_run(request: InProject) -> Response:
    credential_ids = [each for each in request.dashboard.form.getlist("credential_ids") if each]
    run_request = RunRequest(**dict(request.dashboard.read(NewRun, credential_ids=credential_ids or None)))
    return await _started(
        request, await request.services.runs.start(request.caller, run_request, request.dashboard.urls.base)
    )


@router.post("/profiles/{profile_id}/agent-sign-in")
async def sign_in_with_agent(profile_id: str, request: InProject) -> Response:
    return await _started(
        request, await request.services.runs.sign_in(request.caller, profile_id, request.dashboard.urls.base)
    )


@router.get("/runs/{run_id}")
async def run_page(run_id: str, request: InProject) -> Response:
    run = await request.services.runs.get(request.caller, run_id)
    session = await _browser(request, run)
    live = session if session and session.state in LIVE else None
    profile = session and await profile_of(request, session)
    is_text = isinstance(run.result, str | None)
    return await request.page(
        "run.html",
        "runs",
        run=run,
        result=run.result if is_text else json.dumps(run.result, indent=2, ensure_ascii=False),
        steps=await request.services.runs.steps(request.caller, run),
        can_continue=session and session.state in UNENDED,
        frame=live
        and request.dashboard.public(
            request.services.sessions.addresses.path(request.caller, live, Grant.WATCH)
        ),
        profile=profile,
        can_save=profile
        and profile.holder_id == run.browser_id
        and run.status == "completed"
        and run.task_done is not False,
    )


@router.post("/runs/{run_id}/cancel")
async def cancel_run(run_id: str, request: InProject) -> Response:
    run = await request.services.runs.cancel(request.caller, run_id)
    if run.status != "cancelled":
        return request.go(f"runs/{run.id}", "The run had already ended.")
    await request.record("run.cancelled", run.id)
    return request.go(f"runs/{run.id}", "The run is cancelled.")


@router.post("/runs/{run_id}/retry")
async def retry_run(run_id: str, request: InProject) -> Response:
    return await _started(
        request, await request.services.runs.retry(request.caller, run_id, request.dashboard.urls.base)
    )


@router.post("/runs/{run_id}/continue")
async def continue_run(run_id: str, request: InProject) -> Response:
    return await _started(
        request, await request.services.runs.go_on(request.caller, run_id, request.dashboard.urls.base)
    )


async def _started(request: ProjectRequest, run: Run) -> Response:
    await request.record("run.started", run.id)
    return request.go(f"runs/{run.id}")


async def _browser(request: ProjectRequest, run: Run) -> Session | None:
    with contextlib.suppress(TabyardError):  # A run can outlast the record of its session.
        return await request.services.sessions.get(request.caller, run.browser_id)
    return None

"""Tasks that the Agent carries out, and its steps beside its browser."""

import contextlib
import json

from fastapi import Response

from tabyard.api.runs.bodies import NewRun
from tabyard.console.guard import project_router
from tabyard.console.pages.session import profile_of
from tabyard.console.visits import AtDesk, Desk
from tabyard.core.errors import TabyardError
from tabyard.runs.model import Run, RunRequest
from tabyard.sessions.addresses import Grant
from tabyard.sessions.model import LIVE, Session

router = project_router()
_PAGE_SIZE = 25


@router.get("/runs")
async def list_runs(desk: AtDesk, cursor: str | None = None) -> Response:
    services, caller = desk.services, desk.caller
    found = await services.runs.page(caller, cursor, _PAGE_SIZE + 1)
    return await desk.page(
        "runs.html",
        "runs",
        runs=found[:_PAGE_SIZE],
        cursor=cursor,
        older=found[_PAGE_SIZE - 1].id if len(found) > _PAGE_SIZE else None,
        unavailable=services.runs.unavailable,
        profiles=[each for each in await services.profiles.of_project(caller) if each.status == "READY"],
        credentials=await services.credentials.of_project(caller),
    )


@router.post("/runs")
async def start_run(desk: AtDesk) -> Response:
    credential_ids = [each for each in desk.visit.form.getlist("credential_ids") if each]
    request = RunRequest(**dict(desk.visit.read(NewRun, credential_ids=credential_ids or None)))
    return await _started(desk, await desk.services.runs.start(desk.caller, request, desk.visit.urls.base))


@router.post("/profiles/{profile_id}/agent-sign-in")
async def sign_in_with_agent(profile_id: str, desk: AtDesk) -> Response:
    return await _started(
        desk, await desk.services.runs.sign_in(desk.caller, profile_id, desk.visit.urls.base)
    )


@router.get("/runs/{run_id}")
async def run_page(run_id: str, desk: AtDesk, showing: str | None = None) -> Response:
    """As a session's page does, this refreshes around its frame for as long as the stage stays the same."""
    run = await desk.services.runs.get(desk.caller, run_id)
    session = await _browser(desk, run)
    live = session if session and session.state in LIVE else None
    stage = "live" if live else "gone"
    if showing and showing != stage:
        return desk.go(f"runs/{run.id}")
    profile = session and await profile_of(desk, session)
    is_text = isinstance(run.result, str | None)
    return await desk.page(
        "run.html",
        "runs",
        run=run,
        result=run.result if is_text else json.dumps(run.result, indent=2, ensure_ascii=False),
        steps=await desk.services.runs.steps(run),
        stage=stage,
        frame=live and desk.visit.public(desk.services.sessions.addresses.path(live, Grant.WATCH)),
        profile=profile,
        can_save=profile and profile.holder_id == run.browser_id and run.status == "completed",
    )


@router.post("/runs/{run_id}/cancel")
async def cancel_run(run_id: str, desk: AtDesk) -> Response:
    run = await desk.services.runs.cancel(desk.caller, run_id)
    if run.status != "cancelled":
        return desk.go(f"runs/{run.id}", "The run had already ended.")
    await desk.record("run.cancelled", run.id)
    return desk.go(f"runs/{run.id}", "The run is cancelled.")


async def _started(desk: Desk, run: Run) -> Response:
    await desk.record("run.started", run.id)
    return desk.go(f"runs/{run.id}")


async def _browser(desk: Desk, run: Run) -> Session | None:
    with contextlib.suppress(TabyardError):  # A run can outlast the record of its session.
        return await desk.services.sessions.get(desk.caller, run.browser_id)
    return None

"""The dashboard's pages that make, rename and erase projects, and say how long things are kept."""

from fastapi import Response

from tabyard.api.admin.projects import Name
from tabyard.api.bodies import Body
from tabyard.console.guard import open_router
from tabyard.console.requests import AdminInProject, OnDashboard
from tabyard.core.errors import INVALID_REQUEST
from tabyard.sessions.model import UNENDED, SessionFilter

router = open_router()

# What is kept, from when its time is counted, and the setting.
_RETENTION = (
    ("Ended sessions", "their end", "session_retention_seconds"),
    ("Timelines", "the session's end", "timeline_retention_seconds"),
    ("Recordings and videos", "when they are saved", "recording_retention_seconds"),
    ("Sessions' files", "the session's end", "file_retention_seconds"),
    ("Long tool results", "the call", "tool_result_seconds"),
    ("Browser profiles", "their last use", "profile_retention_seconds"),
    ("Runs", "their end", "run_retention_seconds"),
    ("Child keys", "when they stop working", "child_key_retention_seconds"),
    ("Audit log", "each entry", "audit_retention_seconds"),
)


class Named(Body):
    name: Name


@router.get("/new-project")
async def new_project_page(dashboard: OnDashboard) -> Response:
    (member := await dashboard.member()).require_owner()
    is_first = not await dashboard.services.members.projects(member)
    return await dashboard.render("new_project.html", member=member, is_first=is_first)


@router.post("/new-project")
async def create_project(dashboard: OnDashboard) -> Response:
    member = await dashboard.member()
    made = await dashboard.services.accounts.projects.create_as(member, dashboard.read(Named).name)
    return dashboard.go(dashboard.url(f"projects/{made.name}/browsers"), f"The project {made.name} is ready.")


@router.get("/projects/{project}/settings")
async def settings_page(request: AdminInProject) -> Response:
    services = request.services
    return await request.page(
        "settings.html",
        "settings",
        unended=await services.sessions.count(request.caller, SessionFilter(UNENDED)),
        retention=[
            (what, since, getattr(services.settings, name), f"--{name.replace('_', '-')}")
            for what, since, name in _RETENTION
        ],
    )


@router.post("/projects/{project}/settings/name")
async def rename_project(request: AdminInProject) -> Response:
    request.member.require_owner()
    name, dashboard = request.dashboard.read(Named).name, request.dashboard
    await request.services.accounts.projects.rename(request.caller, request.caller.project_id, name)
    return dashboard.go(dashboard.url(f"projects/{name}/settings"), f"The project is now named {name}.")


@router.post("/projects/{project}/settings/erase")
async def erase_project(request: AdminInProject) -> Response:
    request.member.require_owner()
    name, dashboard = request.caller.project_name, request.dashboard
    if dashboard.form.get("name", "").strip() != name:
        raise INVALID_REQUEST(f"Type {name} to confirm.", param="name")
    is_done = await request.services.eraser.project(request.caller, request.caller.project_id, release=True)
    rest = "" if is_done else " The last of its data is being deleted."
    return dashboard.go(dashboard.url(), f"The project {name} is erased.{rest}")

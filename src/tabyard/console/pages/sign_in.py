"""The dashboard's pages for signing in and out, joining by link, and changing one's password."""

import re

from fastapi import Response

from tabyard.accounts.passwords import SHORTEST
from tabyard.console.guard import open_router
from tabyard.console.requests import COOKIE, DashboardRequest, InProject, OnDashboard, ProjectRequest
from tabyard.core.errors import NOT_FOUND

router = open_router()
_OWN_PAGE = re.compile(r"(?P<path>new-project|projects(/\w[\w.-]*)+)/?(?P<rest>[?#][!-~]*)?", re.ASCII)


@router.get("")
async def home(dashboard: OnDashboard) -> Response:
    member = await dashboard.member()
    first = next(iter(await dashboard.services.members.projects(member)), None)
    if first is None and member.is_owner:
        return dashboard.go(dashboard.url("new-project"))
    if first is None:
        raise NOT_FOUND("Your organisation has no project yet. Ask one of its owners to make one.")
    return ProjectRequest(dashboard, member, await dashboard.services.members.caller(member, first)).go(
        "browsers"
    )


@router.get("/sign-in")
async def sign_in_page(dashboard: OnDashboard, next: str = "") -> Response:
    return await dashboard.render("sign_in.html", next=next)


@router.post("/sign-in")
async def sign_in(dashboard: OnDashboard) -> Response:
    form = dashboard.form
    token = await dashboard.services.members.sign_ins.with_password(
        form.get("email", ""), form.get("password", ""), form.get("organisation", "").strip() or None
    )
    wanted = _OWN_PAGE.fullmatch(form.get("next", ""))
    url = dashboard.url(wanted["path"]) + (wanted["rest"] or "") if wanted else dashboard.url()
    return await _admit(dashboard, token, dashboard.go(url))


@router.post("/sign-out")
async def sign_out(dashboard: OnDashboard) -> Response:
    await dashboard.services.members.sign_ins.sign_out(dashboard.token)
    response = dashboard.go(dashboard.url("sign-in"))
    dashboard.set_cookie(response, COOKIE, "", 0)
    return response


@router.get("/join/{token}")
async def join_page(token: str, dashboard: OnDashboard) -> Response:
    invitation = await dashboard.services.members.invitations.find(token)
    return await dashboard.render("join.html", invitation=invitation, token=token, shortest=SHORTEST)


@router.post("/join/{token}")
async def join(token: str, dashboard: OnDashboard) -> Response:
    signed_in = await dashboard.services.members.invitations.accept(
        token, dashboard.form.get("email", ""), dashboard.form.get("password", "")
    )
    return await _admit(dashboard, signed_in, dashboard.go(dashboard.url()))


@router.get("/projects/{project}/account")
async def account_page(request: InProject) -> Response:
    return await request.page("account.html", "account", shortest=SHORTEST)


@router.post("/projects/{project}/account/password")
async def change_password(request: InProject) -> Response:
    form = request.dashboard.form
    token = await request.services.members.sign_ins.change_password(
        request.member, form.get("current", ""), form.get("password", "")
    )
    done = request.go("account", "Your password is changed, and you are signed out everywhere else.")
    return await _admit(request.dashboard, token, done)


async def _admit(dashboard: DashboardRequest, token: str, response: Response) -> Response:
    await dashboard.services.members.sign_ins.end(dashboard.token)
    dashboard.set_cookie(response, COOKIE, token, dashboard.services.settings.sign_in_seconds)
    return response

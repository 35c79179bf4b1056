"""Signing in and out, joining by link, and one's own password."""

import re

from fastapi import Response

from tabyard.accounts.passwords import SHORTEST
from tabyard.console.guard import open_router
from tabyard.console.visits import COOKIE, AtDesk, Desk, Visit, Visiting
from tabyard.core.errors import NOT_FOUND

router = open_router()
_OWN_PAGE = re.compile(r"projects(/\w[\w.-]*)+", re.ASCII)


@router.get("")
async def home(visit: Visiting) -> Response:
    member = await visit.member()
    first = next(iter(await visit.services.members.projects(member)), None)
    if first is None:
        advice = f"tabyard projects create NAME --organisation {member.organisation}"
        raise NOT_FOUND(f"Your organisation has no project yet. The operator makes one with: {advice}")
    return Desk(visit, member, await visit.services.members.caller(member, first)).go("browsers")


@router.get("/sign-in")
async def sign_in_page(visit: Visiting, next: str = "") -> Response:
    return await visit.render("sign_in.html", next=next)


@router.post("/sign-in")
async def sign_in(visit: Visiting) -> Response:
    form = visit.form
    token = await visit.services.members.sign_ins.with_password(
        form.get("email", ""), form.get("password", ""), form.get("organisation", "").strip() or None
    )
    wanted = form.get("next", "")
    return await _admit(visit, token, visit.go(visit.url(wanted if _OWN_PAGE.fullmatch(wanted) else "")))


@router.post("/sign-out")
async def sign_out(visit: Visiting) -> Response:
    await visit.services.members.sign_ins.end(visit.token)
    response = visit.go(visit.url("sign-in"))
    visit.set_cookie(response, COOKIE, "", 0)
    return response


@router.get("/join/{token}")
async def join_page(token: str, visit: Visiting) -> Response:
    invitation = await visit.services.members.invitations.find(token)
    return await visit.render("join.html", invitation=invitation, token=token, shortest=SHORTEST)


@router.post("/join/{token}")
async def join(token: str, visit: Visiting) -> Response:
    signed_in = await visit.services.members.invitations.accept(
        token, visit.form.get("email", ""), visit.form.get("password", "")
    )
    return await _admit(visit, signed_in, visit.go(visit.url()))


@router.get("/projects/{project}/account")
async def account_page(desk: AtDesk) -> Response:
    return await desk.page("account.html", "account", shortest=SHORTEST)


@router.post("/projects/{project}/account/password")
async def change_password(desk: AtDesk) -> Response:
    form = desk.visit.form
    token = await desk.services.members.sign_ins.change_password(
        desk.member, form.get("current", ""), form.get("password", "")
    )
    done = desk.go("account", "Your password is changed, and you are signed out everywhere else.")
    return await _admit(desk.visit, token, done)


async def _admit(visit: Visit, token: str, response: Response) -> Response:
    await visit.services.members.sign_ins.end(visit.token)
    visit.set_cookie(response, COOKIE, token, visit.services.settings.sign_in_seconds)
    return response

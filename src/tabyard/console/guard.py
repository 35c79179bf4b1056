"""Wraps every dashboard route: checks forms against forgery, sets the CSP, and shows errors as pages."""

import hmac
import math
from collections.abc import Callable, Coroutine
from http import HTTPStatus
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from starlette.datastructures import QueryParams
from starlette.responses import PlainTextResponse

from tabyard.accounts.callers import FORBIDDEN
from tabyard.accounts.sign_ins import new_token
from tabyard.api.forms import form_fields
from tabyard.api.services import services_of
from tabyard.api.urls import public_urls
from tabyard.console.requests import COOKIE, FORM_TOKEN, DashboardRequest, SignInNeeded
from tabyard.console.wording import field_of, refusal_text
from tabyard.core.errors import TOO_LARGE, TabyardError
from tabyard.core.settings import MB
from tabyard.core.validation import explain

Handler = Callable[[Request], Coroutine[Any, Any, Response]]

_MAX_FORM_KIB = 64
_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; font-src 'self'; "
        "connect-src 'self'; frame-src 'self'; media-src 'self'; form-action 'self'; base-uri 'none'; "
        "frame-ancestors 'none'"
    ),
    "referrer-policy": "no-referrer",
    "cross-origin-resource-policy": "same-origin",
}


class _GuardedRoute(APIRoute):
    file_mb: int | None = None
    """How large a form's files may be. By default, as large as the API's JSON."""

    def get_route_handler(self) -> Handler:
        handle = super().get_route_handler()

        async def guarded(request: Request) -> Response:
            known = request.cookies.get(COOKIE)
            services, urls = await services_of(request), await public_urls(request)
            dashboard = request.state.dashboard = DashboardRequest(
                request, services, urls, known or new_token()
            )
            response = await _answer(dashboard, handle, self.file_mb or services.settings.max_body_mb)
            # A form sent from another site arrives without the cookie, and must not replace it.
            if not known and request.method == "GET":
                dashboard.set_cookie(response, COOKIE, dashboard.token, services.settings.sign_in_seconds)
            for name, value in _HEADERS.items():
                response.headers.setdefault(name, value)
            return response

        return guarded


def open_router(prefix: str = "", *, max_file_mb: int | None = None) -> APIRouter:
    class Route(_GuardedRoute):
        file_mb = max_file_mb

    return APIRouter(prefix=f"/dashboard{prefix}", route_class=Route, include_in_schema=False)


def project_router(*, max_file_mb: int | None = None) -> APIRouter:
    """Makes a router for one project's pages.

    Its routes take a `ProjectRequest`, which needs a member of the project's organisation.
    """
    return open_router("/projects/{project}", max_file_mb=max_file_mb)


async def _answer(dashboard: DashboardRequest, handle: Handler, file_mb: int) -> Response:
    try:
        if dashboard.request.method != "GET":
            dashboard.form = await _checked_form(dashboard, file_mb)
        return await handle(dashboard.request)
    except SignInNeeded:
        return dashboard.go(dashboard.url("sign-in", next=_page_to_return_to(dashboard)))
    except RequestValidationError as error:
        return await _refusal(dashboard, explain(error.errors(), None))
    except TabyardError as error:
        return await _refusal(dashboard, error)


def _page_to_return_to(dashboard: DashboardRequest) -> str:
    """The page that was asked for, or else the one that sent a form or asked to be refreshed."""
    request = dashboard.request
    if dashboard.by_htmx:
        path, _, query = request.headers.get("hx-current-url", "").partition("#")[0].partition("?")
        path = path.partition(dashboard.url("projects"))[2]
        path = path and f"projects{path}"
    elif request.method == "GET":
        path, query = request.scope["path"].removeprefix("/dashboard").lstrip("/"), request.url.query
    else:
        return ""
    return f"{path}?{query}" if path and query else path


async def _checked_form(dashboard: DashboardRequest, file_mb: int) -> QueryParams:
    has_files = dashboard.request.headers.get("content-type", "").startswith("multipart/form-data")
    form = await (_form_with_files(dashboard, file_mb) if has_files else _plain_form(dashboard))
    expected = dashboard.services.members.sign_ins.form_token(dashboard.token)
    # A neighbouring host or port can plant a cookie whose token it knows, but cannot forge this header.
    from_here = dashboard.request.headers.get("sec-fetch-site", "same-origin") == "same-origin"
    if not (from_here and hmac.compare_digest(form.get(FORM_TOKEN, "").encode(), expected.encode())):
        raise FORBIDDEN("This form is out of date, or cookies are blocked. Reload the page and try again.")
    return form


async def _plain_form(dashboard: DashboardRequest) -> QueryParams:
    body = bytearray()
    async for chunk in dashboard.request.stream():
        body += chunk
        if len(body) > _MAX_FORM_KIB * 1024:
            raise TOO_LARGE(f"A form may be at most {_MAX_FORM_KIB} KiB.")
    return QueryParams(bytes(body))


async def _form_with_files(dashboard: DashboardRequest, file_mb: int) -> QueryParams:
    """The files may be large, so a stranger's are not read."""
    await dashboard.member()
    texts, room = [], file_mb * MB
    async for name, value in form_fields(dashboard.request, 2 * room):
        if isinstance(value, str):
            texts.append((name, value))
            continue
        contents = bytearray()
        async for chunk in value.chunks:
            if (room := room - len(chunk)) < 0:
                raise TOO_LARGE(f"A file may be at most {file_mb} MB.")
            contents += chunk
        dashboard.files[name] = bytes(contents)
    return QueryParams(texts)


async def _refusal(dashboard: DashboardRequest, error: TabyardError) -> Response:
    status, message = error.kind.status, refusal_text(error)
    if dashboard.by_htmx:
        response: Response = PlainTextResponse(message.encode(errors="replace"), status)
        if field := field_of(error):
            response.headers["tabyard-field"] = field
    else:
        title = (
            "This link no longer works" if error.kind.code == "invalid_link" else HTTPStatus(status).phrase
        )
        response = await dashboard.render("refusal.html", status, title=title, message=message)
    if error.retry_after is not None:
        response.headers["retry-after"] = str(math.ceil(error.retry_after))
    return response

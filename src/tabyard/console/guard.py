"""What every dashboard route gets without asking: the check on forms, the CSP, and refusals as pages."""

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
from tabyard.api.services import services_of
from tabyard.api.urls import public_urls
from tabyard.console.visits import COOKIE, FORM_TOKEN, SignInNeeded, Visit
from tabyard.core.errors import TOO_LARGE, TabyardError
from tabyard.core.validation import explain

Handler = Callable[[Request], Coroutine[Any, Any, Response]]

_MAX_FORM_KIB = 64
_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; font-src 'self'; "
        "connect-src 'self'; frame-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "referrer-policy": "no-referrer",
    "cross-origin-resource-policy": "same-origin",
}


class _GuardedRoute(APIRoute):
    def get_route_handler(self) -> Handler:
        handle = super().get_route_handler()

        async def guarded(request: Request) -> Response:
            known = request.cookies.get(COOKIE)
            services, urls = await services_of(request), await public_urls(request)
            visit = request.state.visit = Visit(request, services, urls, known or new_token())
            response = await _answer(visit, handle)
            # A form sent from another site arrives without the cookie, and must not replace it.
            if not known and request.method == "GET":
                visit.set_cookie(response, COOKIE, visit.token, services.settings.sign_in_seconds)
            for name, value in _HEADERS.items():
                response.headers.setdefault(name, value)
            return response

        return guarded


def open_router(prefix: str = "") -> APIRouter:
    return APIRouter(prefix=f"/dashboard{prefix}", route_class=_GuardedRoute, include_in_schema=False)


def project_router() -> APIRouter:
    """Its routes take a `desk`, which needs a member of the project's organisation."""
    return open_router("/projects/{project}")


async def _answer(visit: Visit, handle: Handler) -> Response:
    try:
        if visit.request.method != "GET":
            visit.form = await _checked_form(visit)
        return await handle(visit.request)
    except SignInNeeded:
        is_page = visit.request.method == "GET" and not visit.by_htmx
        wanted = visit.request.scope["path"].removeprefix("/dashboard").lstrip("/")
        return visit.go(visit.url("sign-in", next=is_page and wanted))
    except RequestValidationError as error:
        return await _refusal(visit, explain(error.errors(), None))
    except TabyardError as error:
        return await _refusal(visit, error)


async def _checked_form(visit: Visit) -> QueryParams:
    body = bytearray()
    async for chunk in visit.request.stream():
        body += chunk
        if len(body) > _MAX_FORM_KIB * 1024:
            raise TOO_LARGE(f"A form may be at most {_MAX_FORM_KIB} KiB.")
    form = QueryParams(bytes(body))
    expected = visit.services.members.sign_ins.form_token(visit.token)
    # A neighbouring host or port can plant a cookie whose token it knows, but cannot forge this header.
    from_here = visit.request.headers.get("sec-fetch-site", "same-origin") == "same-origin"
    if not (from_here and hmac.compare_digest(form.get(FORM_TOKEN, "").encode(), expected.encode())):
        raise FORBIDDEN("This form is out of date, or cookies are blocked. Reload the page and try again.")
    return form


async def _refusal(visit: Visit, error: TabyardError) -> Response:
    status = error.kind.status
    if visit.by_htmx:
        response: Response = PlainTextResponse(error.message.encode(errors="replace"), status)
        if error.param and error.param.isascii() and error.param.isidentifier():
            response.headers["tabyard-field"] = error.param
    else:
        title = (
            "This link no longer works" if error.kind.code == "invalid_link" else HTTPStatus(status).phrase
        )
        response = await visit.render("refusal.html", status, title=title, message=error.message)
    if error.retry_after is not None:
        response.headers["retry-after"] = str(math.ceil(error.retry_after))
    return response

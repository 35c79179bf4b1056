"""Writes a timeline's requests as HAR 1.2, with the extra fields that Chrome's DevTools reads."""

import json
from importlib.metadata import version
from typing import Any
from urllib.parse import parse_qsl

from tabyard.core.timeline import RequestDetails, TimelineEvent
from tabyard.timelines.causes import began, in_order, is_page_request, is_redirect
from tabyard.timelines.exports.source import Source

_UNKNOWN = -1


def write_har(source: Source) -> str:
    pages: list[dict[str, Any]] = []
    entries = []
    current: dict[str | None, str] = {}
    redirected: set[str | None] = set()
    for event in in_order(source.events):
        if not (request := event.request):
            continue
        if is_page_request(event):
            if event.tab_id not in redirected:
                current[event.tab_id] = page_id = f"page_{len(pages) + 1}"
                pages.append(
                    {"id": page_id, "title": request.url, "startedDateTime": _start(event), "pageTimings": {}}
                )
            (redirected.add if is_redirect(event) else redirected.discard)(event.tab_id)
        entries.append(_entry(event, request, current.get(event.tab_id)))
    notes = [f"Tabyard session {source.session_id}.", *source.gaps]
    log = {
        "version": "1.2",
        "creator": {"name": "Tabyard", "version": version("tabyard")},
        "comment": " ".join(notes if entries else [*notes, "No request was noted."]),
        "pages": pages,
        "entries": entries,
    }
    # In pieces, since one call of the C encoder would keep every other thread waiting.
    return "".join(json.JSONEncoder(ensure_ascii=False).iterencode({"log": log})) + "\n"


def _entry(event: TimelineEvent, request: RequestDetails, page_id: str | None) -> dict[str, Any]:
    elapsed = event.duration_ms or 0
    return _present(
        pageref=page_id,
        startedDateTime=_start(event),
        time=elapsed,
        request=_request(request),
        response=_response(request),
        cache={},
        timings={"send": 0, "wait": elapsed, "receive": 0},  # Only the whole time is known.
        comment=request.refusal,
        _resourceType=request.type and request.type.lower(),
        _fromCache="disk" if request.from_cache else None,
    )


def _request(request: RequestDetails) -> dict[str, Any]:
    query = request.url.partition("#")[0].partition("?")[2]
    body, media_type = request.request_body, _header(request.request_headers, "content-type")
    return _present(
        method=request.method,
        url=request.url,
        httpVersion=request.protocol or "",
        cookies=[],
        headers=_headers(request.request_headers),
        queryString=[{"name": name, "value": value} for name, value in parse_qsl(query, True)],
        postData=None if body is None else {"mimeType": media_type, "text": body},
        headersSize=_UNKNOWN,
        bodySize=_UNKNOWN,
    )


def _response(request: RequestDetails) -> dict[str, Any]:
    return _present(
        status=request.status or 0,
        # DevTools shows no `_error` of an imported request, but does show this.
        statusText=request.status_text or request.refusal or request.failure or "",
        httpVersion=request.protocol or "",
        cookies=[],
        headers=_headers(request.response_headers),
        content=_present(
            size=request.size or 0, mimeType=request.mime_type or "x-unknown", text=request.response_body
        ),
        redirectURL=_header(request.response_headers, "location"),
        headersSize=_UNKNOWN,
        bodySize=_UNKNOWN,
        _transferSize=request.size,
        _error=request.failure or request.refusal,
    )


def _start(event: TimelineEvent) -> str:
    return began(event).isoformat(timespec="milliseconds")


def _headers(headers: dict[str, str] | None) -> list[dict[str, str]]:
    """Chrome joins the values of a repeated header with line breaks."""
    return [
        {"name": name, "value": each} for name, text in (headers or {}).items() for each in text.split("\n")
    ]


def _header(headers: dict[str, str] | None, wanted: str) -> str:
    return next((value for name, value in (headers or {}).items() if name.lower() == wanted), "")


def _present(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}

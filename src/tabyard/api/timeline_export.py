"""The route that exports a session's timeline as a file."""

import asyncio
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response

from tabyard.api.attachments import download_headers
from tabyard.api.auth import Writer
from tabyard.api.services import Served, Services
from tabyard.sessions.lifecycle import why_ended
from tabyard.sessions.model import Session
from tabyard.timelines.exports.formats import EXPORTERS, ExportFormat
from tabyard.timelines.exports.source import Source

router = APIRouter(prefix="/v1/sessions", tags=["Sessions"])

_FILE: dict[str, Any] = {"content": {each.media_type: {} for each in EXPORTERS.values()}}


@router.get("/{session_id}/timeline/export", response_class=Response, responses={200: _FILE})
async def export_timeline(
    session_id: str,
    caller: Writer,
    services: Served,
    export_format: Annotated[ExportFormat, Query(alias="format")],
) -> Response:
    """The timeline as HAR, as a report in Markdown, or as a Playwright script that repeats its actions."""
    return await exported(services, await services.sessions.get(caller, session_id), export_format)


async def exported(services: Services, session: Session, export_format: ExportFormat) -> Response:
    exporter = EXPORTERS[export_format]
    timeline = await services.sessions.timelines.read(session)
    source = Source(
        session_id=session.id,
        spec=session.spec,
        started_at=session.created_at,
        ended_at=session.ended_at,
        ending=why_ended(session),
        events=timeline.events,
        is_behind=timeline.is_behind,
    )
    content = await asyncio.to_thread(lambda: exporter.write(source).encode(errors="replace"))
    headers = download_headers(f"session-{session.id[:8]}.{exporter.suffix}")
    return Response(content, media_type=exporter.media_type, headers=headers)

"""Serves a session's video as an MP4 and as Steel's HLS playlist, to a key or through a signed link."""

import asyncio
import re
from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Depends, Path, Query, Request, Response
from fastapi.responses import StreamingResponse

from tabyard.accounts.links import holder_of
from tabyard.api.auth import Writer
from tabyard.api.bodies import CamelAnswer
from tabyard.api.links.holders import until_withdrawn
from tabyard.api.services import Served, Services
from tabyard.api.streams import begun
from tabyard.api.urls import PublicUrls, Urls
from tabyard.browser.video.recorder import LONGEST_CLIP_SECONDS
from tabyard.core.errors import NOT_FOUND
from tabyard.videos.model import Part, Video, playlist
from tabyard.videos.mp4 import stream_header
from tabyard.videos.writing import MAX_DURATION_MS

router = APIRouter(prefix="/v1/sessions", tags=["Sessions"])
links = APIRouter(prefix="/links/video", include_in_schema=False)

CUT_HEADER = "Tabyard-Video-Cut"
_MP4, _PLAYLIST = "video/mp4", "application/vnd.apple.mpegurl"
_RANGE = re.compile(r"bytes=([0-9]{0,18})-([0-9]{0,18})")
_HEADERS = {"Cache-Control": "private, no-store", "X-Content-Type-Options": "nosniff"}
# A link is its own credential, so a player on any site may read it.
_LINK_HEADERS = _HEADERS | {"Access-Control-Allow-Origin": "*", "Referrer-Policy": "no-referrer"}

Until = Annotated[
    int | None,
    Query(ge=1, description="End here, in milliseconds. It keeps a growing video the same between requests."),
]
Moment = Annotated[int, Path(ge=0, le=2 * MAX_DURATION_MS)]


class VideoPeriod(CamelAnswer):
    started_at: datetime
    start_ms: int
    """Where it is in the video."""
    duration_ms: int


class VideoDetails(CamelAnswer):
    url: str
    """The MP4. Whoever has this address can play it, if they begin within an hour."""
    hls_url: str
    """The playlist, on the same terms."""
    duration_ms: int
    width: int
    height: int
    periods: list[VideoPeriod]
    """The times in which the session was awake. They play one straight after another."""
    recording: bool
    """The video is still growing."""
    truncated: bool
    warnings: list[str]
    """Why it was cut short."""


async def _with_video(session_id: str, caller: Writer, services: Served) -> str:
    session = await services.sessions.get(caller, session_id)
    if not session.spec.video:
        raise NOT_FOUND(f"Session {session.id} has no video. Create a session with tabyard.video.")
    return session.id


async def _linked(session_id: str, services: Served, token: str = "") -> str:
    await services.videos.check_token(session_id, token)
    await services.accounts.link_holders.require(holder_of(token))
    return session_id


Own = Annotated[str, Depends(_with_video)]
Linked = Annotated[str, Depends(_linked)]


@router.get("/{session_id}/video", response_class=Response, responses={200: {"content": {_MP4: {}}}})
async def get_video(own: Own, request: Request, services: Served, until: Until = None) -> Response:
    """The session's video so far, as an MP4. It takes a `Range` header."""
    return await _file_answer(services, own, request, until, _HEADERS)


@router.get("/{session_id}/hls", response_class=Response, responses={200: {"content": {_PLAYLIST: {}}}})
async def get_playlist(own: Own, caller: Writer, services: Served, urls: Urls) -> Response:
    """The session's video as an HLS playlist. The addresses in it are signed, and need no key."""
    video = await services.videos.get(own)
    token = services.videos.token(caller.link_holder, own, video)
    return await _playlist_answer(services, urls, own, video, token, _HEADERS)


@router.get("/{session_id}/video-details")
async def get_video_details(own: Own, caller: Writer, services: Served, urls: Urls) -> VideoDetails:
    """How long the session's video is, whether it is whole, and addresses that play it with no key."""
    video = await services.videos.get(own)
    token = services.videos.token(caller.link_holder, own, video)
    return VideoDetails(
        url=urls.http(file_path(own, video, token)),
        hls_url=urls.http(_path(own, "playlist.m3u8", token)),
        duration_ms=video.duration_ms,
        width=video.track.width,
        height=video.track.height,
        periods=[VideoPeriod.model_validate(each, from_attributes=True) for each in video.periods],
        recording=video.is_growing,
        truncated=bool(video.cuts),
        warnings=video.cuts,
    )


@links.get("/{session_id}/video.mp4")
async def follow_file_link(
    linked: Linked, request: Request, services: Served, until: Until = None, token: str = ""
) -> Response:
    answer = await _file_answer(services, linked, request, until, _LINK_HEADERS)
    return until_withdrawn(answer, services, holder_of(token))


@links.get("/{session_id}/playlist.m3u8")
async def follow_playlist_link(linked: Linked, services: Served, urls: Urls, token: str = "") -> Response:
    """It hands on the token that it was given, or a link could be renewed for ever."""
    video = await services.videos.get(linked)
    return await _playlist_answer(services, urls, linked, video, token, _LINK_HEADERS)


@links.get("/{session_id}/init.mp4")
async def follow_header_link(linked: Linked, services: Served) -> Response:
    video = await services.videos.get(linked)
    return Response(stream_header(video.track), media_type=_MP4, headers=_LINK_HEADERS)


@links.get("/{session_id}/{period}/{segment}/{start}/{duration}.m4s")
async def follow_segment_link(
    linked: Linked,
    period: str,
    segment: Moment,
    start: Moment,
    duration: Annotated[int, Path(ge=1, le=LONGEST_CLIP_SECONDS * 1000)],
    services: Served,
) -> Response:
    fragment = await services.videos.fragment(linked, period, segment, start, duration)
    return Response(fragment, media_type=_MP4, headers=_LINK_HEADERS)


def file_path(session_id: str, video: Video, token: str) -> str:
    """A player reads a file in several requests, so the link names the length that it has now."""
    return f"{_path(session_id, 'video.mp4', token)}&until={video.duration_ms}"


def byte_range(header: str, size: int) -> range | None:
    """What a `Range` header asks for, which may be nothing. None if it is to be ignored, as HTTP allows."""
    match asked.groups() if (asked := _RANGE.fullmatch(header)) else ("", ""):
        case "", "":
            return None
        case "", count:
            return range(max(0, size - int(count)), size)
        case first, last:
            return range(int(first), min(size, int(last or size) + 1))
    return None


def _path(session_id: str, name: str, token: str) -> str:
    return f"{links.prefix}/{session_id}/{name}?token={token}"


def _cut_header(video: Video) -> dict[str, str]:
    return {CUT_HEADER: re.sub(r"[^ -~]", "?", " ".join(video.cuts))[:1000]} if video.cuts else {}


async def _file_answer(
    services: Services, session_id: str, request: Request, until: int | None, headers: dict[str, str]
) -> Response:
    video = await services.videos.get(session_id)
    file = await services.videos.file(video, until)
    version = f'"{video.periods[0].id}.{min(until or video.duration_ms, video.duration_ms)}"'
    headers = headers | _cut_header(video) | {"Accept-Ranges": "bytes", "ETag": version}
    is_same = request.headers.get("if-range", version) == version
    wanted, status = byte_range(request.headers.get("range", ""), file.size) if is_same else None, 206
    if wanted is None:
        wanted, status = range(file.size), 200
    elif wanted:
        headers["Content-Range"] = f"bytes {wanted.start}-{wanted.stop - 1}/{file.size}"
    else:
        return Response(status_code=416, headers=headers | {"Content-Range": f"bytes */{file.size}"})
    headers["Content-Length"] = str(len(wanted))
    headers["Content-Disposition"] = f'inline; filename="{session_id}.mp4"'
    chunks = await begun(services.videos.read(file, wanted.start, wanted.stop))
    return StreamingResponse(chunks, status, headers, _MP4)


async def _playlist_answer(
    services: Services, urls: PublicUrls, session_id: str, video: Video, token: str, headers: dict[str, str]
) -> Response:
    def url(name: str) -> str:
        return urls.http(_path(session_id, name, token))

    def url_of(part: Part) -> str:
        return url(f"{part.period.id}/{part.segment_ms}/{part.start_ms}/{sum(part.run.durations)}.m4s")

    text = await asyncio.to_thread(
        playlist, video, await services.videos.parts(video), url("init.mp4"), url_of
    )
    return Response(text, media_type=_PLAYLIST, headers=headers | _cut_header(video))

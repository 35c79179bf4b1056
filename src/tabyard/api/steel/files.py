"""Routes that upload, list, download and delete session files and project files."""

from collections.abc import AsyncIterator
from datetime import datetime
from typing import Any

from fastapi import APIRouter, Request, Response

from tabyard.accounts.callers import Caller
from tabyard.api.attachments import attachment
from tabyard.api.auth import Reader, Writer
from tabyard.api.bodies import CamelAnswer
from tabyard.api.forms import ENVELOPE_BYTES, form_fields
from tabyard.api.services import Served, Services
from tabyard.files.archive import zipped
from tabyard.files.folders import File, Folder
from tabyard.files.service import Files
from tabyard.files.uploads import Field, Source, upload
from tabyard.sessions.files import SessionFiles
from tabyard.sessions.requests import require_local_browser

router = APIRouter(prefix="/v1", tags=["Files"])

_FORM = {
    "type": "object",
    "required": ["file"],
    "properties": {
        "file": {
            "type": "string",
            "format": "binary",
            "description": "A file; or, as text, a URL to fetch or the path of a project file.",
        },
        "path": {"type": "string", "description": "Where to store it. By default, under its own name."},
    },
}
_UPLOAD: dict[str, Any] = {
    "requestBody": {"required": True, "content": {"multipart/form-data": {"schema": _FORM}}}
}


class FileAnswer(CamelAnswer):
    path: str
    size: int
    last_modified: datetime

    @classmethod
    def of(cls, file: File) -> "FileAnswer":
        return cls(path=file.reported_path, size=file.size, last_modified=file.modified_at)


class FileList(CamelAnswer):
    data: list[FileAnswer]


@router.get("/sessions/{session_id}/files")
async def list_session_files(session_id: str, caller: Reader, services: Served) -> FileList:
    """Uploads and finished downloads, newest first."""
    own = await _session_files(services, caller, session_id)
    return await _listing(services.files, own.folder)


@router.post("/sessions/{session_id}/files", openapi_extra=_UPLOAD)
async def upload_session_file(
    session_id: str, request: Request, caller: Writer, services: Served
) -> FileAnswer:
    """The answer's `path` works in the session's file inputs."""
    own = await _session_files(services, caller, session_id)
    return FileAnswer.of(await own.upload(_fields(request, services.files)))


@router.get("/sessions/{session_id}/files.zip", response_class=Response)
async def download_session_archive(session_id: str, caller: Writer, services: Served) -> Response:
    own = await _session_files(services, caller, session_id)
    return await attachment("files.zip", zipped(services.files, own.folder))


@router.get("/sessions/{session_id}/files/{path:path}", response_class=Response)
async def download_session_file(session_id: str, path: str, caller: Writer, services: Served) -> Response:
    own = await _session_files(services, caller, session_id)
    return await _download(services.files, own.folder, path)


@router.get("/sessions/{session_id}/downloads/{guid}", response_class=Response)
async def download_by_guid(session_id: str, guid: str, caller: Writer, services: Served) -> Response:
    """The file of the download that CDP's events know by this `guid`, once it has been stored."""
    own = await _session_files(services, caller, session_id)
    return await _download(services.files, own.folder, await own.download_path(guid))


@router.delete("/sessions/{session_id}/files", status_code=204)
async def delete_all_session_files(session_id: str, caller: Writer, services: Served) -> None:
    await (await _session_files(services, caller, session_id)).clear()


@router.delete("/sessions/{session_id}/files/{path:path}", status_code=204)
async def delete_session_file(session_id: str, path: str, caller: Writer, services: Served) -> None:
    await (await _session_files(services, caller, session_id)).delete(path)


@router.get("/files")
async def list_project_files(caller: Reader, services: Served) -> FileList:
    return await _listing(services.files, Folder(caller.project_id))


@router.post("/files", openapi_extra=_UPLOAD)
async def upload_project_file(request: Request, caller: Writer, services: Served) -> FileAnswer:
    """It is kept until it is deleted, and can be copied into any session of the project."""
    fields = _fields(request, services.files)
    async with services.sessions.routing.session_network(caller.project_id) as network:
        return FileAnswer.of(await upload(services.files, Folder(caller.project_id), fields, Source(network)))


@router.get("/files/{path:path}", response_class=Response)
async def download_project_file(path: str, caller: Writer, services: Served) -> Response:
    return await _download(services.files, Folder(caller.project_id), path)


@router.delete("/files/{path:path}", status_code=204)
async def delete_project_file(path: str, caller: Writer, services: Served) -> None:
    await services.files.delete(await services.files.find(Folder(caller.project_id), path))


async def _session_files(services: Services, caller: Caller, session_id: str) -> SessionFiles:
    session = require_local_browser(await services.sessions.get(caller, session_id), "files")
    return SessionFiles(services.sessions, services.files, session)


async def _listing(files: Files, folder: Folder) -> FileList:
    return FileList(data=[FileAnswer.of(file) for file in await files.on(folder)])


async def _download(files: Files, folder: Folder, path: str) -> Response:
    file = await files.find(folder, path)
    return await attachment(file.name, files.read(file), file.size)


def _fields(request: Request, files: Files) -> AsyncIterator[Field]:
    most = files.max_bytes + ENVELOPE_BYTES
    if int(request.headers.get("content-length", 0)) > most:
        raise files.too_large()
    return form_fields(request, most)

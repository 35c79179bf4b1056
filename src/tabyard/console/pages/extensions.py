"""The dashboard's page for a project's Chrome extensions."""

from fastapi import Response

from tabyard.console.guard import project_router
from tabyard.console.requests import AdminInProject, InProject, ProjectRequest
from tabyard.core.errors import INVALID_REQUEST
from tabyard.core.settings import MB
from tabyard.store.extension_archives import MAX_ARCHIVE_BYTES

_MAX_MB = MAX_ARCHIVE_BYTES // MB
router = project_router(max_file_mb=_MAX_MB)


@router.get("/extensions")
async def list_extensions(request: InProject) -> Response:
    extensions = await request.services.extensions.of(request.caller.project_id)
    return await request.page("extensions.html", "extensions", extensions=extensions, max_mb=_MAX_MB)


@router.post("/extensions")
async def upload_extension(request: AdminInProject) -> Response:
    """An extension can read the passwords typed in its sessions, so a plain member cannot add one."""
    await request.services.extensions.store(request.caller, _archive(request))
    return request.go("extensions", "The extension is uploaded.")


@router.post("/extensions/{extension_id}/replace")
async def replace_extension(extension_id: str, request: AdminInProject) -> Response:
    earlier = await request.services.extensions.get(request.caller.project_id, extension_id)
    await request.services.extensions.store(request.caller, _archive(request), earlier)
    return request.go("extensions", "The extension is replaced.")


@router.post("/extensions/{extension_id}/delete")
async def delete_extension(extension_id: str, request: AdminInProject) -> Response:
    extension = await request.services.extensions.get(request.caller.project_id, extension_id)
    await request.services.extensions.delete(request.caller, [extension])
    return request.go("extensions", "The extension is deleted.")


def _archive(request: ProjectRequest) -> bytes:
    if archive := request.dashboard.files.get("file"):
        return archive
    raise INVALID_REQUEST("Choose a zip or a crx that is not empty.", param="file")

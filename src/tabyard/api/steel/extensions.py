"""Routes that upload, list, download and delete a project's Chrome extensions."""

from datetime import datetime
from typing import Any

from fastapi import APIRouter, Request, Response

from tabyard.api.attachments import attachment
from tabyard.api.auth import Connector, Reader, Writer
from tabyard.api.bodies import CamelAnswer
from tabyard.api.forms import ENVELOPE_BYTES, form_fields
from tabyard.api.services import Served
from tabyard.core.errors import INVALID_REQUEST, NOT_AVAILABLE, TOO_LARGE, UNKNOWN_FIELD
from tabyard.core.settings import MB
from tabyard.extensions.service import Extension
from tabyard.files.uploads import Contents
from tabyard.store.extension_archives import MAX_ARCHIVE_BYTES

router = APIRouter(prefix="/v1/extensions", tags=["Extensions"])

_FILE = {"type": "string", "format": "binary", "description": "A zip or a crx."}
_FORM = {"type": "object", "required": ["file"], "properties": {"file": _FILE}}
_UPLOAD: dict[str, Any] = {
    "requestBody": {"required": True, "content": {"multipart/form-data": {"schema": _FORM}}}
}


class ExtensionDetails(CamelAnswer):
    id: str
    name: str
    created_at: datetime
    updated_at: datetime

    @classmethod
    def of(cls, extension: Extension) -> "ExtensionDetails":
        return cls.model_validate(extension, from_attributes=True)


class ExtensionList(CamelAnswer):
    count: int
    extensions: list[ExtensionDetails]


class ExtensionsDeleted(CamelAnswer):
    message: str


@router.post("", openapi_extra=_UPLOAD)
async def upload_extension(request: Request, caller: Connector, services: Served) -> ExtensionDetails:
    """An extension can read all that its sessions see, so this needs the scopes that connecting does."""
    return ExtensionDetails.of(await services.extensions.store(caller, await _archive(request)))


@router.put("/{extension_id}", openapi_extra=_UPLOAD)
async def update_extension(
    extension_id: str, request: Request, caller: Connector, services: Served
) -> ExtensionDetails:
    """Browsers that start or resume from now on get the new version."""
    earlier = await services.extensions.get(caller.project_id, extension_id)
    return ExtensionDetails.of(await services.extensions.store(caller, await _archive(request), earlier))


@router.get("")
async def list_extensions(caller: Reader, services: Served) -> ExtensionList:
    found = await services.extensions.of(caller.project_id)
    return ExtensionList(count=len(found), extensions=[ExtensionDetails.of(each) for each in found])


@router.get("/{extension_id}", response_class=Response)
async def download_extension(extension_id: str, caller: Writer, services: Served) -> Response:
    extension = await services.extensions.get(caller.project_id, extension_id)
    return await attachment(f"{extension.id}.zip", services.extensions.read(extension))


@router.delete("/{extension_id}")
async def delete_extension(extension_id: str, caller: Writer, services: Served) -> ExtensionsDeleted:
    await services.extensions.delete(caller, [await services.extensions.get(caller.project_id, extension_id)])
    return ExtensionsDeleted(message="The extension was deleted.")


@router.delete("")
async def delete_all_extensions(caller: Writer, services: Served) -> ExtensionsDeleted:
    await services.extensions.delete(caller, found := await services.extensions.of(caller.project_id))
    return ExtensionsDeleted(message=f"Extensions deleted: {len(found)}.")


async def _archive(request: Request) -> bytes:
    archive = bytearray()
    async for name, value in form_fields(request, MAX_ARCHIVE_BYTES + ENVELOPE_BYTES):
        if name == "url":
            raise NOT_AVAILABLE(
                "url is not available: Tabyard does not call the Web Store. Send the file.", param="url"
            )
        if name != "file":
            raise UNKNOWN_FIELD(f"{name[:64]} is not a field that this call takes.", param=name[:64])
        if archive or not isinstance(value, Contents):
            archive.clear()
            break
        async for chunk in value.chunks:
            archive += chunk
            if len(archive) > MAX_ARCHIVE_BYTES:
                raise TOO_LARGE(f"An extension can be {MAX_ARCHIVE_BYTES // MB} MB at most.", param="file")
    if not archive:
        raise INVALID_REQUEST("Send one zip or crx in the field named file.", param="file")
    return bytes(archive)

"""Offers a session's files as Selenium Grid offers a browser's downloads."""

import asyncio
import base64
import io
import zipfile

from pydantic import JsonValue

from tabyard.core.errors import INVALID_REQUEST, TOO_LARGE
from tabyard.core.settings import MB
from tabyard.sessions.files import SessionFiles

PATH = "/se/files"
_MAX_BYTES = 64 * MB


async def answer(own: SessionFiles, method: str, body: object) -> JsonValue:
    if method == "DELETE":
        await own.clear()
        return None
    if method == "GET":
        return {"names": [file.path for file in await own.files.on(own.folder)]}
    if not (isinstance(body, dict) and isinstance(body.get("name"), str)):
        raise INVALID_REQUEST("name is required.", param="name")
    file = await own.files.at(own.folder, body["name"])
    if file is None:
        raise INVALID_REQUEST(f"The session has no file {body['name'][:200]}.", param="name")
    if file.size > _MAX_BYTES:
        raise TOO_LARGE(f"A file over {_MAX_BYTES // MB} MB must be fetched from the session's files.")
    content = b"".join([chunk async for chunk in own.files.read(file)])
    return {"filename": file.name, "contents": await asyncio.to_thread(_zipped, file.name, content)}


def _zipped(name: str, content: bytes) -> str:
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as made:
        made.writestr(name, content)
    return base64.b64encode(archive.getvalue()).decode()

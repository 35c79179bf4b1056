"""Carries small files within a call of browser_session: into the session's files, and out of them."""

import base64
import codecs
import contextlib
import mimetypes
from collections.abc import AsyncIterator, Sequence
from urllib.parse import quote

from tabyard.core.errors import CONFLICT, NOT_FOUND
from tabyard.core.paths import clean_path
from tabyard.core.settings import MB
from tabyard.files.folders import File
from tabyard.files.service import Files
from tabyard.files.uploads import Contents, Field
from tabyard.hosts.commands.agent import AwaitDownload
from tabyard.page.agent.replies import DOWNLOAD_ID
from tabyard.sessions.files import SessionFiles
from tabyard.sessions.model import Session
from tabyard.sessions.requests import require_local_browser
from tabyard.sessions.service import Sessions
from tabyard.tools.answers import BYTES, Data
from tabyard.tools.errors import DOWNLOAD_FAILED
from tabyard.tools.requests import InlineFile, SessionCall

_MAX_INLINE_BYTES = MB
_NAMED = 10


class InlineFiles:
    def __init__(self, sessions: Sessions, files: Files) -> None:
        self._sessions = sessions
        self._files = files

    async def store(self, session: Session, given: Sequence[InlineFile], warnings: list[str]) -> None:
        own = self._of(session)
        paths = [clean_path(file.name, f"files[{position}].name") for position, file in enumerate(given)]
        for path, file in zip(paths, given, strict=True):
            if old := await self._files.at(own.folder, path):
                warnings.append(f"{old.reported_path} replaced the session's file of that name.")
            await own.upload(_form(path, file.contents()))

    async def fetch(self, session: Session, call: SessionCall, warnings: list[str]) -> Data:
        file = await self._find(session, call)
        kind, packing = mimetypes.guess_type(file.name)
        described = {
            "path": file.reported_path,
            "size": file.size,
            "mimeType": kind if kind and not packing else "application/octet-stream",
        }
        data: Data = {"sessionId": session.id, "file": described}
        if file.size > _MAX_INLINE_BYTES:
            warnings.append(
                f"A file over {_MAX_INLINE_BYTES // MB} MB is not answered inline. Give save_to to a local "
                f"`tabyard mcp`, or GET /v1/sessions/{session.id}/files/{quote(file.path)} with the key."
            )
            return data
        return data | inline(b"".join([chunk async for chunk in self._files.read(file)]))

    async def _find(self, session: Session, call: SessionCall) -> File:
        folder, path = self._of(session).folder, call.file
        if path is None or DOWNLOAD_ID.fullmatch(path):
            path = await self._await_download(session, path, call.timeout / 1000)
        if path and (file := await self._files.at(folder, clean_path(path, "file"))):
            return file
        newest = [each.reported_path for each in (await self._files.on(folder))[:_NAMED]]
        held = f"Its newest files are {', '.join(newest)}." if newest else "It has no files."
        missing = f"has no file {call.file}" if call.file else "has no download since its browser started"
        raise NOT_FOUND(f"The session {missing}. {held}", param="file")

    async def _await_download(self, session: Session, download_id: str | None, seconds: float) -> str | None:
        download = await self._sessions.perform(session, AwaitDownload(id=download_id, seconds=seconds))
        if download and download.state == "running":
            raise CONFLICT(f"{download.name} is still downloading. Call again with file {download.id}.")
        if download and download.state == "failed":
            raise DOWNLOAD_FAILED(f"{download.name} was not downloaded. {download.error}")
        return download.path if download else None

    def _of(self, session: Session) -> SessionFiles:
        return SessionFiles(self._sessions, self._files, require_local_browser(session, "files"))


def inline(contents: bytes) -> Data:
    """UTF-8 is given as text, and the rest in base64. UTF-16, which spreadsheets export, is given as both."""
    exact = {BYTES: base64.b64encode(contents).decode()}
    with contextlib.suppress(UnicodeDecodeError):
        if contents.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            return exact | {"content": {"text": contents.decode("utf-16")}}
        if b"\0" not in contents:
            return {"content": {"text": contents.decode()}}
    return exact


async def _form(path: str, contents: bytes) -> AsyncIterator[Field]:
    async def chunks() -> AsyncIterator[bytes]:
        yield contents

    yield "path", path
    yield "file", Contents(path, chunks())

"""Keeps a session's files in its browser's folder, for uploads and downloads.

The store is the truth. The browser's files folder is a mirror of it, which exists so that Chrome can open
a file for a file input. Downloads travel the other way: into the store first, and then into the mirror.
"""

import asyncio
import secrets
import time
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, BinaryIO

import structlog

from tabyard.browser.downloads import Downloads
from tabyard.browser.guarded_folder import GuardedFolder
from tabyard.cdp import Json
from tabyard.core.errors import BROWSER_ERROR, NOT_FOUND, TOO_LARGE, TabyardError
from tabyard.core.logs import session_subject
from tabyard.core.paths import SESSION_PREFIX, clean_path
from tabyard.core.settings import MB
from tabyard.core.tasks import Tasks
from tabyard.page.navigation import NAVIGATION_FAILED

if TYPE_CHECKING:
    from tabyard.browser.chrome import Chrome

log = structlog.get_logger()

OnDownload = Callable[[str, AsyncIterable[bytes]], Awaitable[str]]
_FINISH_SECONDS = 3
_STORE_SECONDS = 30


class BrowserFiles:
    def __init__(self, chrome: "Chrome", max_bytes: int, on_download: OnDownload) -> None:
        self._subject = session_subject()
        self._chrome = chrome
        self._on_download = on_download
        self._downloads = Downloads(
            chrome.tabs.connection.browser, chrome.downloads_path, max_bytes, self._downloaded
        )
        self.download_log = self._downloads.log
        self._folder = GuardedFolder(chrome.folder)
        self._mirror_dir = PurePosixPath(chrome.files_dir.relative_to(chrome.folder))
        self._downloads_dir = PurePosixPath(chrome.downloads_dir.relative_to(chrome.folder))
        self._mirrored: set[str] = set()
        self._newest = (0.0, "")
        """When the latest download was stored, and its path."""
        self._storing = Tasks()
        self._one_at_a_time = asyncio.Lock()  # Copies are numbered in the order in which they finished.

    async def start(self) -> None:
        await self._downloads.start(self._chrome.context)

    async def settle(self) -> None:
        """Give running downloads a moment to finish, and wait until the finished ones are stored."""
        await self._downloads.wait(_FINISH_SECONDS)
        await self._storing.drain(_STORE_SECONDS)

    async def close(self) -> None:
        self._downloads.stop()
        await self._storing.cancel()

    def download_behavior(self, params: Json) -> Json:
        """What to send in place of the parameters of a client's `Browser.setDownloadBehavior`."""
        return self._downloads.rewrite(params)

    def resolve(self, path: str) -> str:
        """Where Chrome finds the session's file or folder `path`. A folder's ends with a slash.

        Given a path to nothing, Chrome would upload an empty file.
        """
        relative = clean_path(path)
        is_folder = any(each.startswith(f"{relative}/") for each in self._mirrored)
        is_elsewhere = path.startswith("/") and not path.startswith(SESSION_PREFIX)
        if is_elsewhere or not (is_folder or relative in self._mirrored):
            raise NOT_FOUND(
                f"{path} is not one of this session's files. Upload it with POST /v1/sessions/ID/files, "
                "or give its contents in the files of an act call."
            )
        return f"{self._chrome.files_path}/{relative}{'/' if is_folder else ''}"

    async def read_download(self, since: float, max_bytes: int) -> tuple[str, bytes]:
        # Chrome may announce it just after it has answered the navigation.
        while self._downloads.last_began < since and time.monotonic() < since + _STORE_SECONDS:  # noqa: ASYNC110
            await asyncio.sleep(0.02)
        await self._downloads.wait(_STORE_SECONDS)
        await self._storing.drain(_STORE_SECONDS)
        stored_at, path = self._newest
        if stored_at < since or path not in self._mirrored:
            raise NAVIGATION_FAILED(f"The download broke off, took over {_STORE_SECONDS} s or was too large.")
        with await asyncio.to_thread(self._folder.open, self._mirror_dir / path) as file:
            data = await asyncio.to_thread(file.read, max_bytes + 1)
        if len(data) > max_bytes:
            raise TOO_LARGE(f"The file is larger than the limit of {max_bytes // MB} MB for reading.")
        return path, data

    async def place(self, path: str, chunks: AsyncIterable[bytes]) -> None:
        """Put a stored file in the mirror. A page sees the old contents or the new, never a part."""
        draft = self._downloads_dir / f".{secrets.token_hex(16)}"
        try:
            with await asyncio.to_thread(self._folder.create, draft) as file:
                async for chunk in chunks:
                    await asyncio.to_thread(file.write, chunk)
            await self._move_to_mirror(draft, path)
        except OSError as error:
            raise BROWSER_ERROR(
                f"{SESSION_PREFIX}{path} is stored, but the browser's copy failed: {error.strerror}."
            ) from None
        finally:
            await asyncio.to_thread(self._folder.remove, draft)

    async def remove(self, path: str) -> None:
        self._mirrored.discard(path)
        await asyncio.to_thread(self._folder.remove, self._mirror_dir / path, up_to=self._mirror_dir)

    async def _move_to_mirror(self, source: PurePosixPath, path: str) -> None:
        await asyncio.to_thread(self._folder.move, source, self._mirror_dir / path)
        self._mirrored.add(path)

    def _downloaded(self, guid: str, saved_as: str, suggested_name: str) -> None:
        self._storing.spawn(self._store(guid, self._downloads_dir / saved_as, suggested_name))

    async def _store(self, guid: str, source: PurePosixPath, name: str) -> None:
        async with self._one_at_a_time:
            try:
                with await asyncio.to_thread(self._folder.open, source) as file:
                    reported = await self._on_download(name, _chunks(file))
                    size = file.tell()
                await self._move_to_mirror(source, clean_path(reported))
                self._newest = time.monotonic(), clean_path(reported)
                self.download_log.stored(guid, reported, size)
            except (OSError, TabyardError) as error:
                reason = error.message if isinstance(error, TabyardError) else f"{error.strerror}."
                self.download_log.failed(guid, f"It could not be stored: {reason}")
                log.warning("a download was not kept", reason=str(error), **self._subject)
                await asyncio.to_thread(self._folder.remove, source)


async def _chunks(file: BinaryIO) -> AsyncIterator[bytes]:
    while chunk := await asyncio.to_thread(file.read, MB):
        yield chunk

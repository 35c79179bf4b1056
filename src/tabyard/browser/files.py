"""A browser's side of its session's files.

The store is the truth. The browser's files folder is a mirror of it, which exists so that Chrome can open
a file for a file input. Downloads travel the other way: into the store first, and then into the mirror.
"""

import asyncio
import secrets
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, BinaryIO

import structlog

from tabyard.browser.downloads import Downloads
from tabyard.browser.guarded_folder import GuardedFolder
from tabyard.cdp import Json
from tabyard.core.errors import BROWSER_ERROR, NOT_FOUND, TabyardError
from tabyard.core.paths import SESSION_PREFIX, clean_path
from tabyard.core.settings import MB
from tabyard.core.tasks import Tasks

if TYPE_CHECKING:
    from tabyard.browser.chrome import Chrome

log = structlog.get_logger()

OnDownload = Callable[[str, AsyncIterable[bytes]], Awaitable[str]]
_FINISH_SECONDS = 3
_STORE_SECONDS = 30


class BrowserFiles:
    def __init__(self, chrome: "Chrome", max_bytes: int, on_download: OnDownload) -> None:
        self._chrome = chrome
        self._on_download = on_download
        self._downloads = Downloads(chrome.cdp.browser, chrome.downloads_path, max_bytes, self._downloaded)
        self._folder = GuardedFolder(chrome.folder)
        self._mirror_dir = PurePosixPath(chrome.files_dir.relative_to(chrome.folder))
        self._downloads_dir = PurePosixPath(chrome.downloads_dir.relative_to(chrome.folder))
        self._mirrored: set[str] = set()
        self._storing = Tasks()
        self._one_at_a_time = asyncio.Lock()  # Copies are numbered in the order in which they finished.

    async def start(self) -> None:
        await self._downloads.start()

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
        """Where Chrome finds the session's file `path`. Given a path to nothing, it uploads an empty file."""
        relative = clean_path(path)
        if relative not in self._mirrored or (path.startswith("/") and not path.startswith(SESSION_PREFIX)):
            raise NOT_FOUND(
                f"{path} is not one of this session's files. Upload it with POST /v1/sessions/ID/files, "
                "and use the path in the answer."
            )
        return f"{self._chrome.files_path}/{relative}"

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

    def _downloaded(self, saved_as: str, suggested_name: str) -> None:
        self._storing.spawn(self._store(self._downloads_dir / saved_as, suggested_name))

    async def _store(self, source: PurePosixPath, name: str) -> None:
        async with self._one_at_a_time:
            try:
                with await asyncio.to_thread(self._folder.open, source) as file:
                    reported = await self._on_download(name, _chunks(file))
                await self._move_to_mirror(source, clean_path(reported))
            except (OSError, TabyardError) as error:
                log.warning("a download was not kept", reason=str(error))
                await asyncio.to_thread(self._folder.remove, source)


async def _chunks(file: BinaryIO) -> AsyncIterator[bytes]:
    while chunk := await asyncio.to_thread(file.read, MB):
        yield chunk

"""Stores large values, sealed and streamed. A blob can be unsealed only under its own key."""

import asyncio
import contextlib
import itertools
import math
import re
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Iterator
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING

import structlog

from tabyard.core.disk import DiskFull, free_bytes, must_stay_free
from tabyard.core.errors import STORE_UNAVAILABLE, TabyardError
from tabyard.core.settings import MB, Settings
from tabyard.store.keyring import Keyring, sync_to_disk
from tabyard.store.sealing import CHUNK_BYTES, DATA_DAMAGED

if TYPE_CHECKING:
    from obstore.store import ObjectStore

log = structlog.get_logger()

_PART_BYTES = 5 * MB  # The smallest part that S3 takes.
_SILENCE = timedelta(seconds=20)  # It also bounds the upload of one part.
_WRITERS_AT_ONCE = 8  # Of one key. Those that finish leave gaps in the numbers of its drafts.


class Blobs:
    def __init__(self, settings: Settings, keyring: Keyring) -> None:
        self._url = settings.blob_url or ""
        self._folder = settings.blob_folder
        self._reserve = settings.min_free_disk_mb * MB
        self._keyring = keyring
        self._opened: ObjectStore | None = None

    async def put(self, key: str, chunks: AsyncIterable[bytes]) -> int:
        """Store a blob and return its size. If this fails, whatever was under `key` stays."""
        sealer, size = self._keyring.sealer(key), 0

        async def sealed() -> AsyncIterator[bytes]:
            nonlocal size
            async for chunk in chunks:
                size += len(chunk)
                yield await asyncio.to_thread(sealer.update, chunk)
            yield await asyncio.to_thread(sealer.finish)

        await self.put_sealed(key, sealed())
        return size

    async def get(self, key: str) -> AsyncGenerator[bytes]:
        """A blob's contents. It yields at least once, and damage raises where it is met."""
        unsealer = self._keyring.unsealer(key)
        async for sealed in self.get_sealed(key):
            if data := await asyncio.to_thread(unsealer.update, sealed):
                yield data
        yield await asyncio.to_thread(unsealer.finish)

    async def delete(self, key: str) -> None:
        """Remove a blob, if there is one, and whatever an interrupted `put` left of it in a folder."""
        store = await self._store()
        with _as_refusal(), contextlib.suppress(FileNotFoundError):
            await store.delete_async(key)
        if self._folder:
            await asyncio.to_thread(_remove_drafts, self._folder, key)

    async def has_room(self, size: int) -> bool:
        with _as_refusal():
            return await self._free() - size >= must_stay_free(self._reserve, size)

    async def put_sealed(self, key: str, chunks: AsyncIterable[bytes]) -> None:
        store = await self._store()
        import obstore

        writer = obstore.open_writer_async(store, key, buffer_size=_PART_BYTES, max_concurrency=1)
        size, unchecked, free = 0, _PART_BYTES, math.inf
        async for chunk in chunks:
            with _as_refusal():
                if self._folder and unchecked >= _PART_BYTES:
                    # The disk does not show yet what the writer holds, so the earlier figure counts too.
                    unchecked, free = 0, min(free, await self._free())
                size, free = size + len(chunk), free - len(chunk)
                if free < must_stay_free(self._reserve, size):
                    raise DiskFull
                await writer.write(chunk)
            unchecked += len(chunk)
        with _as_refusal():
            await writer.close()  # Only this makes the blob visible.
            if self._folder:
                await asyncio.to_thread(_sync, self._folder / key)

    async def get_sealed(self, key: str) -> AsyncIterator[bytes]:
        store = await self._store()
        with _as_refusal():
            try:
                found = await store.get_async(key)
            except FileNotFoundError as error:
                if _s3_code(error) == "NoSuchBucket":  # A wrong setting must not condemn what is stored.
                    raise
                raise DATA_DAMAGED(f"The stored data at {key} is missing from the blob store.") from None
            async for sealed in found.stream(min_chunk_size=2 * CHUNK_BYTES):
                yield bytes(sealed)

    async def keys(self) -> AsyncIterator[str]:
        """Lists the blobs' keys. This is for backups and moves. The server itself never lists the store."""
        with _as_refusal():
            async for batch in (await self._store()).list():
                for found in batch:
                    yield found["path"]

    async def _free(self) -> float:
        return await asyncio.to_thread(free_bytes, self._folder) if self._folder else math.inf

    async def _store(self) -> "ObjectStore":
        if self._opened is None:
            with _as_refusal():
                self._opened = await asyncio.to_thread(self._open)
        return self._opened

    def _open(self) -> "ObjectStore":
        from obstore.store import LocalStore, S3Store

        if self._folder:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            return LocalStore(self._folder)
        # Blobs are sealed, so an endpoint that the operator gave as plain HTTP sees nothing.
        return S3Store.from_url(
            self._url,
            disable_bulk_delete=True,  # Some compatible stores lack it, and keys go one at a time anyway.
            client_options={
                "allow_http": True,
                "connect_timeout": timedelta(seconds=5),
                "read_timeout": _SILENCE,
                "timeout": timedelta(minutes=10),
            },
            retry_config={"max_retries": 3, "retry_timeout": timedelta(seconds=10)},
        )


@contextlib.contextmanager
def _as_refusal() -> Iterator[None]:
    try:
        yield
    except TabyardError:
        raise
    except Exception as error:
        cause = str(error).partition("\n")[0].partition("<?xml")[0][:500]
        log.warning("the blob store failed", cause=cause + _s3_code(error))
        raise STORE_UNAVAILABLE(
            "The blob store cannot be reached, or has no room. Try again.", retry_after=2
        ) from error


def _s3_code(error: Exception) -> str:
    """Such as SignatureDoesNotMatch. The rest of S3's answer can repeat the request's credentials."""
    found = re.search(r"<Code>(\w+)</Code>", str(error))
    return found[1] if found else ""


def _sync(path: Path) -> None:
    """obstore leaves a local file in the page cache, and a database row is about to vouch for it."""
    sync_to_disk(path)
    sync_to_disk(path.parent)


def _remove_drafts(folder: Path, key: str) -> None:
    """obstore writes to "<key>#<lowest free number>" and then renames. Its own API cannot see those files.

    They are tried by name, since listing a folder takes longer with every blob in it.
    """
    for number in itertools.count(1):
        try:
            (folder / f"{key}#{number}").unlink()
        except FileNotFoundError:
            if number >= _WRITERS_AT_ONCE:
                return

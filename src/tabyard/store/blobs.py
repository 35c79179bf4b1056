"""Large values, sealed and streamed. A blob's key is also its binding."""

import asyncio
import contextlib
import glob
import re
import shutil
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Iterator
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlsplit

import structlog

from tabyard.core.errors import STORE_UNAVAILABLE, TabyardError
from tabyard.core.settings import MB, Settings
from tabyard.store.keyring import Keyring, sync_to_disk
from tabyard.store.sealing import CHUNK_BYTES, DATA_DAMAGED

if TYPE_CHECKING:
    from obstore.store import ObjectStore

log = structlog.get_logger()

_PART_BYTES = 5 * MB  # The smallest part that S3 takes.
_SILENCE = timedelta(seconds=20)  # It also bounds the upload of one part.


class Blobs:
    def __init__(self, settings: Settings, keyring: Keyring) -> None:
        url = settings.blob_url or (settings.data_dir / "blobs").absolute().as_uri()
        self._url = url
        self._folder = Path(unquote(urlsplit(url).path)) if url.startswith("file:") else None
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

    async def put_sealed(self, key: str, chunks: AsyncIterable[bytes]) -> None:
        store = await self._store()
        import obstore

        writer = obstore.open_writer_async(store, key, buffer_size=_PART_BYTES, max_concurrency=1)
        unchecked = _PART_BYTES
        async for chunk in chunks:
            with _as_refusal():
                if self._folder and unchecked >= _PART_BYTES:
                    await asyncio.to_thread(_require_room, self._folder, self._reserve)
                    unchecked = 0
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
        """For backups and moves. The server itself never lists the store."""
        with _as_refusal():
            async for batch in (await self._store()).list():
                for found in batch:
                    yield found["path"]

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


def _require_room(folder: Path, reserve: int) -> None:
    if shutil.disk_usage(folder).free < reserve:
        raise OSError(f"Its disk has under {reserve // MB} MB free (--min-free-disk-mb).")


def _sync(path: Path) -> None:
    """obstore leaves a local file in the page cache, and a database row is about to vouch for it."""
    sync_to_disk(path)
    sync_to_disk(path.parent)


def _remove_drafts(folder: Path, key: str) -> None:
    # obstore writes to "<key>#<number>" and then renames; its own API cannot see those files.
    for draft in folder.glob(f"{glob.escape(key)}#*"):
        draft.unlink(missing_ok=True)

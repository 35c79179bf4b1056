"""Large values, sealed and streamed. A blob's key is also its binding."""

import asyncio
import contextlib
import glob
from collections.abc import AsyncGenerator, AsyncIterable
from typing import TYPE_CHECKING

from tabyard.core.settings import MB, Settings
from tabyard.store.keyring import Keyring, sync_to_disk
from tabyard.store.sealing import CHUNK_BYTES, DATA_DAMAGED

if TYPE_CHECKING:
    from obstore.store import ObjectStore

_PART_BYTES = 5 * MB  # The smallest part that S3 takes.


class Blobs:
    def __init__(self, settings: Settings, keyring: Keyring) -> None:
        self._folder = settings.data_dir / "blobs"
        self._keyring = keyring
        self._opened: ObjectStore | None = None

    async def put(self, key: str, chunks: AsyncIterable[bytes]) -> int:
        """Store a blob and return its size. If this fails, whatever was under `key` stays."""
        store = await self._store()
        import obstore

        writer = obstore.open_writer_async(store, key, buffer_size=_PART_BYTES, max_concurrency=1)
        sealer = self._keyring.sealer(key)
        size = 0
        async for chunk in chunks:
            size += len(chunk)
            if sealed := await asyncio.to_thread(sealer.update, chunk):
                await writer.write(sealed)
        await writer.write(await asyncio.to_thread(sealer.finish))
        await writer.close()  # Only this makes the blob visible.
        await asyncio.to_thread(self._sync, key)
        return size

    async def get(self, key: str) -> AsyncGenerator[bytes]:
        """A blob's contents. It yields at least once, and damage raises where it is met."""
        store = await self._store()
        try:
            found = await store.get_async(key)
        except FileNotFoundError:
            raise DATA_DAMAGED(f"The stored data at {key} is missing from the blob store.") from None
        unsealer = self._keyring.unsealer(key)
        async for sealed in found.stream(min_chunk_size=2 * CHUNK_BYTES):
            if data := await asyncio.to_thread(unsealer.update, bytes(sealed)):
                yield data
        yield await asyncio.to_thread(unsealer.finish)

    async def delete(self, key: str) -> None:
        """Remove a blob, if there is one, and whatever an interrupted `put` left of it."""
        store = await self._store()
        with contextlib.suppress(FileNotFoundError):
            await store.delete_async(key)
        await asyncio.to_thread(self._remove_drafts, key)

    async def _store(self) -> "ObjectStore":
        self._opened = self._opened or await asyncio.to_thread(self._open)
        return self._opened

    def _open(self) -> "ObjectStore":
        from obstore.store import LocalStore

        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return LocalStore(self._folder)

    def _sync(self, key: str) -> None:
        """obstore leaves a local file in the page cache, and a database row is about to vouch for it."""
        path = self._folder / key
        sync_to_disk(path)
        sync_to_disk(path.parent)

    def _remove_drafts(self, key: str) -> None:
        # obstore writes to "<key>#<number>" and then renames; its own API cannot see those files.
        for draft in self._folder.glob(f"{glob.escape(key)}#*"):
            draft.unlink(missing_ok=True)

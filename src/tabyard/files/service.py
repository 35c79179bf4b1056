"""Stores, finds and expires files."""

import contextlib
import hmac
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator
from dataclasses import asdict, dataclass
from datetime import timedelta
from urllib.parse import quote

from sqlalchemy import ColumnElement, delete, insert, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from tabyard.core.errors import INVALID_LINK, NOT_FOUND, TOO_LARGE, TabyardError
from tabyard.core.ids import new_id, now
from tabyard.core.paths import clean_path, safe_name
from tabyard.core.settings import MB, Settings
from tabyard.files.shelves import LINKS, File, Shelf, blob_key, check_fit, unexpired, unused_name
from tabyard.store.blobs import Blobs
from tabyard.store.database import Database
from tabyard.store.keyring import Keyring
from tabyard.store.loose import LooseBlobs
from tabyard.store.tables.files import files
from tabyard.store.tables.sessions import sessions

_SWEEP_BATCH = 5000


@dataclass(frozen=True)
class Draft:
    id: str
    shelf: Shelf
    size: int


class Files:
    def __init__(
        self,
        database: Database,
        blobs: Blobs,
        keyring: Keyring,
        settings: Settings,
    ) -> None:
        self._database = database
        self._blobs = blobs
        self._loose = LooseBlobs(database, blobs)
        self._keyring = keyring
        self._settings = settings
        self.max_bytes = settings.max_file_mb * MB

    async def on(self, shelf: Shelf) -> list[File]:
        """A shelf's files, newest first."""
        query = unexpired().where(shelf.holds()).order_by(files.c.modified_at.desc(), files.c.path)
        return [File(**row._mapping) for row in await self._database.rows(query)]

    async def at(self, shelf: Shelf, path: str) -> File | None:
        row = await self._database.row(unexpired().where(shelf.holds(), files.c.path == path))
        return File(**row._mapping) if row else None

    async def find(self, shelf: Shelf, text: str, param: str = "path") -> File:
        """The file that a caller means by `text`."""
        path = clean_path(text, param)
        file = await self.at(shelf, path)
        if file is None and shelf.is_session and text.startswith("files/"):
            # A proxy has merged the slashes of …/files//files/name, which Steel's TypeScript SDK sends.
            file = await self.at(shelf, path.removeprefix("files/"))
        if file is None:
            raise NOT_FOUND(f"The {shelf.owner} has no file {shelf.reported(path)}.", param=param)
        return file

    def read(self, file: File) -> AsyncGenerator[bytes]:
        return self._blobs.get(file.blob_key)

    @contextlib.asynccontextmanager
    async def draft(self, shelf: Shelf, chunks: AsyncIterable[bytes]) -> AsyncIterator[Draft]:
        """Seal contents as they arrive, before their path is known. They are dropped unless saved."""
        file_id = new_id("file")
        key = blob_key(shelf.project_id, file_id)
        await self._loose.announce(key)
        try:
            yield Draft(file_id, shelf, await self._blobs.put(key, self._limited(chunks)))
        finally:
            await self._loose.discard(key)

    async def save(self, draft: Draft, path: str, *, keep_both: bool = False) -> File:
        """Give a draft its path. A file that is already there is replaced, or else this one is numbered."""
        shelf = draft.shelf
        async with self._database.transaction() as transaction:
            rows = await transaction.execute(select(files.c.path, files.c.size).where(shelf.holds()))
            sizes = {row.path: row.size for row in rows}
            path = unused_name(path, sizes) if keep_both else path
            check_fit(shelf, path, draft.size, sizes, self._settings)
            replaced = await self._drop(transaction, shelf.holds() & (files.c.path == path))
            file = File(draft.id, shelf.project_id, shelf.name, path, draft.size, now(), None)
            await self._add(transaction, file)
        await self._loose.delete([old.blob_key for old in replaced])
        return file

    async def delete(self, file: File) -> None:
        await self._delete(files.c.id == file.id)

    async def clear(self, shelf: Shelf) -> list[File]:
        """Delete all of a shelf's files, and return what they were."""
        return await self._delete(shelf.holds())

    async def store_download(
        self, project_id: str, session_id: str, name: str, chunks: AsyncIterable[bytes]
    ) -> str:
        """Keep what a browser downloaded, and return the path that it is reported under."""
        async with self.draft(Shelf(project_id, session_id), chunks) as draft:
            file = await self.save(draft, safe_name(name, "download"), keep_both=True)
        return file.reported_path

    async def retire_session(self, session_id: str) -> None:
        """Start the time for which an ended session's files stay readable."""
        kept = (files.c.shelf == session_id) & files.c.expires_at.is_(None)
        if not await self._database.row(select(files.c.id).where(kept).limit(1)):
            return  # Most sessions have no files, and their release need not wait for a write.
        expiry = now() + timedelta(seconds=self._settings.file_retention_seconds)
        async with self._database.transaction() as transaction:
            await transaction.execute(update(files).where(kept).values(expires_at=expiry))

    async def publish(self, project_id: str, name: str, data: bytes) -> str:
        """Store `data` for a while, and return the path and query of a link that needs no key."""

        async def whole() -> AsyncIterator[bytes]:
            for start in range(0, len(data), MB):
                yield data[start : start + MB]

        async with self.draft(Shelf(project_id, LINKS), whole()) as draft:
            path = f"{draft.id}/{safe_name(name, 'file')}"
            expiry = now() + timedelta(seconds=self._settings.link_seconds)
            async with self._database.transaction() as transaction:
                await self._add(
                    transaction, File(draft.id, project_id, LINKS, path, draft.size, now(), expiry)
                )
        return f"/links/files/{quote(path)}?token={self._link_token(path)}"

    async def published(self, file_id: str, name: str, token: str) -> File:
        if hmac.compare_digest(token.encode(), self._link_token(f"{file_id}/{name}").encode()) and (
            row := await self._database.row(unexpired().where(files.c.id == file_id))
        ):
            return File(**row._mapping)
        raise INVALID_LINK("This link is wrong or has expired.")

    async def sweep(self) -> None:
        """Delete expired files and loose blobs."""
        # A crash, or a file that arrives as its session ends, gets past `retire_session`.
        missed = (
            select(files.c.shelf)
            .join(sessions, sessions.c.id == files.c.shelf)
            .where(files.c.expires_at.is_(None), sessions.c.ended_at.is_not(None))
        )
        for row in await self._database.rows(missed.distinct()):
            await self.retire_session(row.shelf)
        expired = select(files.c.id).where(files.c.expires_at <= now()).limit(_SWEEP_BATCH)
        if await self._database.row(expired.limit(1)):
            await self._delete(files.c.id.in_(expired))
        await self._loose.sweep()

    def too_large(self) -> TabyardError:
        limit = self._settings.max_file_mb
        return TOO_LARGE(f"A file can be {limit} MB at most (--max-file-mb).", param="file")

    async def _limited(self, chunks: AsyncIterable[bytes]) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in chunks:
            size += len(chunk)
            if size > self.max_bytes:
                raise self.too_large()
            yield chunk

    def _link_token(self, path: str) -> str:
        return self._keyring.sign("file-link", path)

    async def _add(self, transaction: AsyncConnection, file: File) -> None:
        await self._loose.claim(transaction, file.blob_key)
        await transaction.execute(insert(files).values(asdict(file)))

    async def _drop(self, transaction: AsyncConnection, which: ColumnElement[bool]) -> list[File]:
        dropped = [
            File(**row._mapping)
            for row in await transaction.execute(delete(files).where(which).returning(files))
        ]
        await self._loose.release(transaction, [file.blob_key for file in dropped])
        return dropped

    async def _delete(self, which: ColumnElement[bool]) -> list[File]:
        async with self._database.transaction() as transaction:
            dropped = await self._drop(transaction, which)
        await self._loose.delete([file.blob_key for file in dropped])
        return dropped

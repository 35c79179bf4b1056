"""Stores, finds and expires files."""

import contextlib
import hmac
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator
from dataclasses import asdict, dataclass
from datetime import timedelta
from urllib.parse import quote

from sqlalchemy import ColumnElement, bindparam, delete, insert, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from tabyard.core.disk import DiskFull
from tabyard.core.errors import INVALID_LINK, NOT_FOUND, STORE_UNAVAILABLE, TOO_LARGE, TabyardError
from tabyard.core.ids import new_id, now
from tabyard.core.jobs import attempt
from tabyard.core.paths import clean_path, safe_name
from tabyard.core.settings import MB, Settings
from tabyard.files.folders import LINKS, PROJECT, File, Folder, blob_key, check_fit, unexpired, unused_name
from tabyard.store.blobs import Blobs
from tabyard.store.database import Database
from tabyard.store.keyring import Keyring
from tabyard.store.tables.files import files
from tabyard.store.tables.sessions import sessions
from tabyard.store.unreferenced import UnreferencedBlobs
from tabyard.store.write_queue import BLOB_WAIT_SECONDS, briefly

_SWEEP_BATCH = 5000
_KEPT = (files.c.shelf == bindparam("session")) & files.c.expires_at.is_(None)
_ANY_KEPT = select(files.c.id).where(_KEPT).limit(1)


@dataclass(frozen=True)
class Draft:
    id: str
    folder: Folder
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
        self._unreferenced = UnreferencedBlobs(database, blobs)
        self._keyring = keyring
        self._settings = settings
        self.max_bytes = settings.max_file_mb * MB

    async def on(self, folder: Folder) -> list[File]:
        """A folder's files, newest first."""
        query = unexpired().where(folder.holds()).order_by(files.c.modified_at.desc(), files.c.path)
        return [File(**row._mapping) for row in await self._database.rows(query)]

    async def at(self, folder: Folder, path: str) -> File | None:
        row = await self._database.row(unexpired().where(folder.holds(), files.c.path == path))
        return File(**row._mapping) if row else None

    async def find(self, folder: Folder, text: str, param: str = "path") -> File:
        """The file that a caller means by `text`."""
        path = clean_path(text, param)
        file = await self.at(folder, path)
        if file is None and folder.is_session and text.startswith("files/"):
            # A proxy has merged the slashes of …/files//files/name, which Steel's TypeScript SDK sends.
            file = await self.at(folder, path.removeprefix("files/"))
        if file is None:
            raise NOT_FOUND(f"The {folder.owner} has no file {folder.reported(path)}.", param=param)
        return file

    def read(self, file: File) -> AsyncGenerator[bytes]:
        return self._blobs.get(file.blob_key)

    @contextlib.asynccontextmanager
    async def draft(self, folder: Folder, chunks: AsyncIterable[bytes]) -> AsyncIterator[Draft]:
        """Seal contents as they arrive, before their path is known. They are dropped unless saved."""
        file_id = new_id("file")
        key = blob_key(folder.project_id, file_id)
        await self._unreferenced.announce(key)
        try:
            yield Draft(file_id, folder, await self._blobs.put(key, self._limited(chunks)))
        finally:
            await self._unreferenced.discard(key)

    async def save(self, draft: Draft, path: str, *, keep_both: bool = False) -> File:
        """Give a draft its path. A file that is already there is replaced, or else this one is numbered."""
        folder = draft.folder
        async with self._database.transaction(lock=f"files/{folder.project_id}/{folder.name}") as transaction:
            rows = await transaction.execute(select(files.c.path, files.c.size).where(folder.holds()))
            sizes = {row.path: row.size for row in rows}
            path = unused_name(path, sizes) if keep_both else path
            check_fit(folder, path, draft.size, sizes, self._settings)
            replaced = await self._drop(transaction, folder.holds() & (files.c.path == path))
            file = File(draft.id, folder.project_id, folder.name, path, draft.size, now(), None)
            await self._add(transaction, file)
        await self._unreferenced.delete([old.blob_key for old in replaced])
        return file

    async def delete(self, file: File) -> None:
        await self._delete(files.c.id == file.id)

    async def clear(self, folder: Folder) -> list[File]:
        """Delete all of a folder's files, and return what they were."""
        return await self._delete(folder.holds())

    async def store_download(
        self, project_id: str, session_id: str, name: str, chunks: AsyncIterable[bytes]
    ) -> str:
        """Keep what a browser downloaded, and return the path that it is reported under."""
        async with self.draft(Folder(project_id, session_id), chunks) as draft:
            file = await self.save(draft, safe_name(name, "download"), keep_both=True)
        return file.reported_path

    async def retire_session(self, session_id: str) -> None:
        """Start the time for which an ended session's files stay readable."""
        if not await self._database.row(_ANY_KEPT, session=session_id):
            return  # Most sessions have no files, and their release need not wait for a write.
        expiry = now() + timedelta(seconds=self._settings.file_retention_seconds)
        async with self._database.transaction(lock=None) as transaction:
            await transaction.execute(
                update(files).where(_KEPT), {"session": session_id, "expires_at": expiry}
            )

    async def publish(self, project_id: str, holder: str, name: str, data: bytes) -> str:
        """Store `data` for a while, and return the path and query of a link that needs no key.

        During an outage the link is answered all the same, and works once its file has been written.
        """
        file_id = new_id("file")
        path = f"{file_id}/{safe_name(name, 'file')}"

        async def whole() -> AsyncIterator[bytes]:
            for start in range(0, len(data), MB):
                yield data[start : start + MB]

        async def write() -> None:
            if await self._database.row(select(files.c.id).where(files.c.id == file_id)):
                return  # An earlier attempt got through.
            key = blob_key(project_id, file_id)
            await self._unreferenced.announce(key)
            size = await self._blobs.put(key, whole())
            expiry = now() + timedelta(seconds=self._settings.link_seconds)
            async with self._database.transaction(lock=None) as transaction:
                file = File(file_id, project_id, LINKS, f"{holder}/{path}", size, now(), expiry)
                await self._add(transaction, file)

        if len(data) > self.max_bytes:
            raise self.too_large()
        if not await self._blobs.has_room(len(data)):
            raise DiskFull
        written = self._database.queue.add("linked file", write, size=len(data))
        if await briefly(written, BLOB_WAIT_SECONDS) is False:
            raise STORE_UNAVAILABLE("The file could not be stored.")
        return f"/links/files/{quote(path)}?token={self._link_token(path)}"

    async def published(self, file_id: str, name: str, token: str) -> File:
        if hmac.compare_digest(token.encode(), self._link_token(f"{file_id}/{name}").encode()) and (
            row := await self._database.row(unexpired().where(files.c.id == file_id))
        ):
            return File(**row._mapping)
        raise INVALID_LINK("This link is wrong or has expired, or an outage has delayed its file.")

    async def sweep(self) -> None:
        """Delete expired files."""
        # A crash, or a file that arrives as its session ends or is erased, gets past `retire_session`.
        missed = (
            select(files.c.shelf, sessions.c.ended_at)
            .outerjoin(sessions, sessions.c.id == files.c.shelf)
            .where(files.c.expires_at.is_(None), files.c.shelf != PROJECT)
            .where(sessions.c.ended_at.is_not(None) | sessions.c.id.is_(None))
        )
        for row in await self._database.rows(missed.distinct()):
            is_its_own = files.c.shelf == row.shelf
            await attempt(
                row.shelf, self.retire_session(row.shelf) if row.ended_at else self._delete(is_its_own)
            )
        expired = select(files.c.id).where(files.c.expires_at <= now()).limit(_SWEEP_BATCH)
        if await self._database.row(expired.limit(1)):
            await self._delete(files.c.id.in_(expired))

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
        await self._unreferenced.claim(transaction, file.blob_key)
        await transaction.execute(insert(files).values(asdict(file)))

    async def _drop(self, transaction: AsyncConnection, which: ColumnElement[bool]) -> list[File]:
        dropped = [
            File(**row._mapping)
            for row in await transaction.execute(delete(files).where(which).returning(files))
        ]
        await self._unreferenced.release(transaction, [file.blob_key for file in dropped])
        return dropped

    async def _delete(self, which: ColumnElement[bool]) -> list[File]:
        async with self._database.transaction(lock=None) as transaction:
            dropped = await self._drop(transaction, which)
        await self._unreferenced.delete([file.blob_key for file in dropped])
        return dropped

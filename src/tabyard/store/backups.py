"""Writes and reads backups: a ZIP of `blobs/KEY`, `tables/NAME.jsonl` and `manifest.json`."""

import contextlib
import itertools
import json
import os
import tempfile
import zipfile
import zlib
from collections.abc import AsyncIterator, Iterator
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import IO

from pydantic import BaseModel

from tabyard.core.errors import SetupError, TabyardError
from tabyard.core.ids import now
from tabyard.core.settings import MB, Settings
from tabyard.store.database import known_revisions
from tabyard.store.keyring import sync_to_disk
from tabyard.store.rows import BATCH, Rows
from tabyard.store.sealing import DATA_DAMAGED
from tabyard.store.snapshots import PAUSE_SECONDS, Contents, Snapshot, take_snapshot

FORMAT = 1
_MANIFEST = "manifest.json"
_ROUNDS = 5


class Manifest(BaseModel):
    format: int
    tabyard: str
    created_at: datetime
    contents: Contents
    incomplete: str | None
    """Why the backup is not known to be whole."""


async def back_up(settings: Settings, path: Path, *, stopped: bool) -> Manifest:
    with _draft_of(path) as file, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        copied: set[str] = set()
        # A blob never changes, so each round copies only what is new, and gives the server less time.
        for rounds_left in reversed(range(_ROUNDS)):
            async with take_snapshot(settings, stopped=stopped) as snapshot:
                for key in snapshot.contents.blobs:
                    if key not in copied and await _add_blob(archive, snapshot, key):
                        copied.add(key)
                if not rounds_left or copied.issuperset(snapshot.contents.blobs):
                    manifest = await _finish(archive, snapshot, copied)
                    break
    return manifest


async def _add_blob(archive: zipfile.ZipFile, snapshot: Snapshot, key: str) -> bool:
    """False if it has been deleted."""
    chunks = snapshot.blob(key)
    try:
        first = await anext(chunks, b"")
    except TabyardError as error:
        if error.kind is DATA_DAMAGED:
            return False
        raise
    with archive.open(zipfile.ZipInfo(f"blobs/{key}"), "w", force_zip64=True) as entry:  # Not compressed.
        entry.write(first)
        async for chunk in chunks:
            entry.write(chunk)
    return True


async def _finish(archive: zipfile.ZipFile, snapshot: Snapshot, copied: set[str]) -> Manifest:
    contents = snapshot.contents
    for table in contents.tables:
        with archive.open(f"tables/{table}.jsonl", "w", force_zip64=True) as entry:
            async for rows in snapshot.rows(table):
                entry.write("".join(json.dumps(row) + "\n" for row in rows).encode())
    kept = [key for key in contents.blobs if key in copied]
    incomplete = None
    if lost := len(contents.blobs) - len(kept):
        incomplete = f"{lost} of its blobs were deleted before they could be copied"
    elif not snapshot.is_exact:
        incomplete = f"listing the blobs took over {PAUSE_SECONDS} seconds, and some may have gone meanwhile"
    manifest = Manifest(
        format=FORMAT,
        tabyard=version("tabyard"),
        created_at=now(),
        contents=Contents(contents.revision, contents.tables, kept),
        incomplete=incomplete,
    )
    archive.writestr(_MANIFEST, manifest.model_dump_json(indent=1))
    return manifest


@contextlib.contextmanager
def _draft_of(path: Path) -> Iterator[IO[bytes]]:
    """A private file that gets its name only once it is whole and on disk."""
    if path.exists():
        raise SetupError(f"{path} exists already. Give another name.")
    try:
        descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f"{path.name}.", suffix=".partial")
    except OSError as error:
        raise SetupError(f"{path} cannot be written: {error.strerror}.") from None
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
        sync_to_disk(Path(draft))
        Path(draft).rename(path)
        sync_to_disk(path.parent)
    finally:
        Path(draft).unlink(missing_ok=True)


class Backup:
    """An archive to restore from. Each entry's checksum is verified as it is read."""

    def __init__(self, path: Path, file: IO[bytes]) -> None:
        self._path = path
        with self._reading():
            self._archive = zipfile.ZipFile(file)
            manifest = json.loads(self._archive.read(_MANIFEST))
            if manifest["format"] > FORMAT or manifest["contents"]["revision"] not in known_revisions():
                raise SetupError(f"{path} was written by a newer Tabyard. Upgrade Tabyard to restore it.")
            self.manifest = Manifest.model_validate(manifest)
        self.contents = self.manifest.contents

    async def rows(self, table: str) -> AsyncIterator[Rows]:
        with self._reading():
            async for _ in self._chunks(f"tables/{table}.jsonl"):
                pass  # The checksum comes last, and no damaged row should get as far as the database.
            with self._archive.open(f"tables/{table}.jsonl") as entry:
                while rows := [json.loads(line) for line in itertools.islice(entry, BATCH)]:
                    yield rows

    def blob(self, key: str) -> AsyncIterator[bytes]:
        return self._chunks(f"blobs/{key}")

    async def _chunks(self, name: str) -> AsyncIterator[bytes]:
        with self._reading(), self._archive.open(name) as entry:
            while chunk := entry.read(MB):
                yield chunk

    @contextlib.contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (
            zipfile.BadZipFile,
            zlib.error,
            EOFError,
            OSError,
            KeyError,
            TypeError,
            ValueError,
            RuntimeError,
        ) as error:
            cause = str(error).partition("\n")[0][:200] or type(error).__name__
            raise SetupError(f"{self._path} is damaged, cut short or not a Tabyard backup: {cause}") from None

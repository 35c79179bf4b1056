"""Seals and signs with the installation's own keys. The master key only wraps those, never stored data."""

import asyncio
import base64
import hmac
import json
import os
import secrets
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from nacl.exceptions import CryptoError
from nacl.secret import Aead
from sqlalchemy import Row, insert, select

from tabyard.core.errors import SetupError
from tabyard.core.ids import now
from tabyard.core.settings import Settings
from tabyard.store.database import GLOBAL_LOCK, Database
from tabyard.store.sealing import Sealer, Unsealer
from tabyard.store.tables.keyring import keyring

MASTER_KEY_FILE = "master.key"
NEXT_KEY_FILE = "master.key.next"
_KEY_BYTES = 32
_SEALING = "sealing"
_SIGNING = "signing"


class Keyring:
    def __init__(self, sealing_keys: dict[int, bytes], signing_key: bytes) -> None:
        self._sealing_keys = sealing_keys
        self._signing_key = signing_key

    @classmethod
    async def open(cls, database: Database, settings: Settings) -> "Keyring":
        """Unwrap the keys, having made them first if the installation is new."""
        everything = select(keyring).order_by(keyring.c.id)
        rows = await database.rows(everything)
        await asyncio.to_thread(finish_rotation, settings, rows)
        master, source = await asyncio.to_thread(master_key, settings, may_create=not rows)
        if not rows:
            await _create_keys(database, master)
            rows = await database.rows(everything)
        place = "the database" if database.is_shared else settings.data_dir
        keys: dict[str, dict[int, bytes]] = {}
        for row in rows:
            try:
                keys.setdefault(row.purpose, {})[row.id] = master.decrypt(row.wrapped, row.purpose.encode())
            except CryptoError:
                raise SetupError(
                    f"The master key in {source} is not the one that sealed the data in {place}. "
                    "Supply the original key, or start afresh with another --data-dir."
                ) from None
        return cls(keys[_SEALING], keys[_SIGNING][max(keys[_SIGNING])])

    def sign(self, *parts: str) -> str:
        """A URL-safe MAC of `parts`. Let the first name the use, and compare in constant time."""
        mac = hmac.digest(self._signing_key, json.dumps(parts).encode(), "sha256")
        return base64.urlsafe_b64encode(mac).rstrip(b"=").decode()

    def sealer(self, binding: str) -> Sealer:
        newest = max(self._sealing_keys)
        return Sealer(newest, self._sealing_keys[newest], binding)

    def unsealer(self, binding: str) -> Unsealer:
        return Unsealer(self._sealing_keys, binding)

    def seal(self, value: bytes, binding: str) -> bytes:
        """Encrypts a value. It is for small values. Large ones belong in blobs."""
        sealer = self.sealer(binding)
        return sealer.update(value) + sealer.finish()

    def unseal(self, sealed: bytes, binding: str) -> bytes:
        unsealer = self.unsealer(binding)
        return unsealer.update(sealed) + unsealer.finish()


async def _create_keys(database: Database, master: Aead) -> None:
    async with database.transaction(lock=GLOBAL_LOCK) as transaction:
        if await transaction.scalar(select(keyring.c.id).limit(1)):
            return  # Another process was first.
        for purpose in (_SEALING, _SIGNING):
            wrapped = bytes(master.encrypt(secrets.token_bytes(_KEY_BYTES), purpose.encode()))
            await transaction.execute(
                insert(keyring).values(purpose=purpose, wrapped=wrapped, created_at=now())
            )


def master_key(settings: Settings, *, may_create: bool) -> tuple[Aead, str]:
    """The master key, and where it came from."""
    if settings.master_key:
        source = "TABYARD_MASTER_KEY"
        return parse_key(settings.master_key.get_secret_value().encode(), source), source
    path = settings.data_dir / MASTER_KEY_FILE
    try:
        if may_create and not path.exists():
            write_key_file(path, random_key())
        return parse_key(path.read_bytes(), str(path)), str(path)
    except FileNotFoundError:
        raise SetupError(
            f"The data in {settings.data_dir} is sealed, and its master key is missing. "
            f"Set TABYARD_MASTER_KEY or restore {path}. A new key could not open it."
        ) from None
    except OSError as error:
        raise SetupError(f"The master key file {path} cannot be used: {error.strerror}.") from None


def parse_key(text: bytes, source: str) -> Aead:
    try:
        # The decoder skips line ends and a byte-order mark; spare padding mends a key that has lost its own.
        return Aead(base64.urlsafe_b64decode(text + b"=="))
    except ValueError:
        raise SetupError(
            f"{source} must hold {_KEY_BYTES} bytes in base64, as `openssl rand -base64 {_KEY_BYTES}` prints."
        ) from None


def random_key() -> bytes:
    return base64.b64encode(secrets.token_bytes(_KEY_BYTES))


def opens(master: Aead, purpose: str, wrapped: bytes) -> bool:
    try:
        master.decrypt(wrapped, purpose.encode())
    except CryptoError:
        return False
    return True


def finish_rotation(settings: Settings, rows: Sequence[Row[Any]]) -> None:
    """Once the keyring's `rows` are wrapped with the next key file, that becomes the key file."""
    path = settings.data_dir / NEXT_KEY_FILE
    if settings.master_key or not rows or not path.exists():
        return
    try:
        if opens(parse_key(path.read_bytes(), str(path)), rows[0].purpose, rows[0].wrapped):
            path.rename(settings.data_dir / MASTER_KEY_FILE)
            sync_to_disk(settings.data_dir)
    except OSError as error:
        raise SetupError(f"{path} could not replace {MASTER_KEY_FILE}: {error.strerror}.") from None


def write_key_file(path: Path, key: bytes) -> None:
    """The key is whole and on disk before anything is wrapped with it."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=path.name)  # Its mode is 0600.
    with os.fdopen(descriptor, "wb") as file:
        file.write(key.strip() + b"\n")
        file.flush()
        os.fsync(descriptor)
    Path(draft).rename(path)
    sync_to_disk(path.parent)


def sync_to_disk(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)

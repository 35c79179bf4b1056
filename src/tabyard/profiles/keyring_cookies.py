"""Counts the cookies of an uploaded profile that only the machine they come from can decrypt.

Chrome's mark does not tell: macOS and Windows write `v10`, as does Linux for its portable cookies.
"""

import contextlib
import functools
import hashlib
import re
import sqlite3
import sys

MAX_BYTES = 64 * 2**20
_MAX_STEPS = 10_000_000
_MAX_COOKIES = 100_000
_BLOCK = 16
_HOST_HASH = 32


def keyring_cookies(database_file: bytes) -> int:
    """0 for a file that is no cookie database. This blocks."""
    query = (
        f"SELECT CAST(encrypted_value AS BLOB) FROM cookies WHERE encrypted_value > x'' LIMIT {_MAX_COOKIES}"
    )
    with contextlib.suppress(sqlite3.Error), contextlib.closing(sqlite3.connect(":memory:")) as database:
        # These two bytes may ask for a write-ahead log, which a database in memory cannot have.
        database.deserialize(database_file[:18] + b"\1\1" + database_file[20:])
        database.set_progress_handler(lambda: 1, _MAX_STEPS)
        database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, 2**16)
        return sum(not _opens_here(sealed) for (sealed,) in database.execute(query))
    return 0


def _opens_here(sealed: bytes) -> bool:
    from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

    mark, text = sealed[:3], sealed[3:]
    if mark != b"v10" or not text or len(text) % _BLOCK:
        return False
    padded = Cipher(algorithms.AES(_portable_key()), modes.CBC(b" " * _BLOCK)).decryptor().update(text)
    if not (0 < (padding := padded[-1]) <= _BLOCK and padded.endswith(bytes([padding]) * padding)):
        return False
    # Newer versions put a hash of the host before the value.
    plain = padded[:-padding]
    return not re.search(rb"[\x00-\x08\x0a-\x1f]", plain[_HOST_HASH:] if len(plain) >= _HOST_HASH else plain)


@functools.cache
def _portable_key() -> bytes:
    """The fixed key that this server's Chrome uses, since it is started with no keyring."""
    password, rounds = (b"mock_password", 1003) if sys.platform == "darwin" else (b"peanuts", 1)
    return hashlib.pbkdf2_hmac("sha1", password, b"saltysalt", rounds, _BLOCK)

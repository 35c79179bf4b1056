"""Encrypts and decrypts streams: a header, then chunks of libsodium's secretstream (XChaCha20-Poly1305).

    "TBYS" | format version (1 byte) | keyring ID (4 bytes) | stream header (24 bytes) | chunks

Every chunk but the last holds exactly CHUNK_BYTES; the last is shorter, perhaps empty, and tagged final.
Each one authenticates the header and the *binding*, a text that says where the value belongs, so a sealed
value that is moved to another place does not open.
"""

import struct
from collections.abc import Mapping

from nacl import bindings as sodium
from nacl.exceptions import CryptoError

from tabyard.core.errors import ErrorCode, TabyardError

DATA_DAMAGED = ErrorCode("data_damaged", 500, "Stored data is missing or fails its integrity check.")

MAGIC = b"TBYS"
VERSION = 1
CHUNK_BYTES = 256 * 1024
_HEADER = struct.Struct(">4sBI24s")
_SEALED_CHUNK_BYTES = CHUNK_BYTES + sodium.crypto_secretstream_xchacha20poly1305_ABYTES
_MORE = sodium.crypto_secretstream_xchacha20poly1305_TAG_MESSAGE
_FINAL = sodium.crypto_secretstream_xchacha20poly1305_TAG_FINAL


class Sealer:
    """Seals one value. Its output is what `update` returns each time, then what `finish` returns."""

    def __init__(self, key_id: int, key: bytes, binding: str) -> None:
        self._state = sodium.crypto_secretstream_xchacha20poly1305_state()
        stream_header = sodium.crypto_secretstream_xchacha20poly1305_init_push(self._state, key)
        self._unsent_header = _HEADER.pack(MAGIC, VERSION, key_id, stream_header)
        self._context = self._unsent_header + binding.encode()
        self._waiting = bytearray()

    def update(self, data: bytes) -> bytes:
        self._waiting += data
        sealed = []
        while len(self._waiting) >= CHUNK_BYTES:
            sealed.append(self._push(_MORE))
        return b"".join(sealed)

    def finish(self) -> bytes:
        return self._push(_FINAL)

    def _push(self, tag: int) -> bytes:
        header, self._unsent_header = self._unsent_header, b""
        chunk = _take(self._waiting, CHUNK_BYTES)
        return header + sodium.crypto_secretstream_xchacha20poly1305_push(
            self._state, chunk, self._context, tag
        )


class Unsealer:
    """Opens one value. What it returns is authentic, and is known to be whole once `finish` has returned."""

    def __init__(self, keys: Mapping[int, bytes], binding: str) -> None:
        self._keys = keys
        self._binding = binding
        self._state = sodium.crypto_secretstream_xchacha20poly1305_state()
        self._context = b""
        self._waiting = bytearray()

    def update(self, sealed: bytes) -> bytes:
        self._waiting += sealed
        if not self._context and len(self._waiting) >= _HEADER.size:
            self._read_header(_take(self._waiting, _HEADER.size))
        opened = []
        while len(self._waiting) >= _SEALED_CHUNK_BYTES:
            opened.append(self._pull(_MORE))
        return b"".join(opened)

    def finish(self) -> bytes:
        if not self._context or not self._waiting:
            raise self._refusal("is cut short")
        return self._pull(_FINAL)

    def _read_header(self, header: bytes) -> None:
        magic, version, key_id, stream_header = _HEADER.unpack(header)
        if magic != MAGIC:
            raise self._refusal("was not sealed by Tabyard")
        if version != VERSION:
            raise self._refusal(f"has format version {version}, and this Tabyard reads version {VERSION}")
        if key_id not in self._keys:
            raise self._refusal(f"was sealed with key {key_id}, which is not in this server's keyring")
        sodium.crypto_secretstream_xchacha20poly1305_init_pull(self._state, stream_header, self._keys[key_id])
        self._context = header + self._binding.encode()

    def _pull(self, expected_tag: int) -> bytes:
        chunk = _take(self._waiting, _SEALED_CHUNK_BYTES)
        try:
            data, tag = sodium.crypto_secretstream_xchacha20poly1305_pull(self._state, chunk, self._context)
        except CryptoError:
            raise self._refusal("is damaged, cut short or out of its place") from None
        if tag != expected_tag:
            raise self._refusal("is damaged")
        return data

    def _refusal(self, problem: str) -> TabyardError:
        return DATA_DAMAGED(f"The stored data at {self._binding} {problem}. It has been left as it is.")


def _take(buffer: bytearray, count: int) -> bytes:
    taken = bytes(buffer[:count])
    del buffer[:count]
    return taken

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tabyard.core.errors import TabyardError
from tabyard.store.keyring import Keyring
from tabyard.store.sealing import CHUNK_BYTES

KEYRING = Keyring({1: bytes(32)}, bytes(32))
HEADER, SEALED_CHUNK = 33, CHUNK_BYTES + 17
LONG = KEYRING.seal(bytes(2 * CHUNK_BYTES + 5), "here")
SHORT = KEYRING.seal(b"a short secret", "here")


def in_pieces(stream, data, piece):
    return (
        b"".join(stream.update(data[at : at + piece]) for at in range(0, len(data), piece)) + stream.finish()
    )


@pytest.mark.parametrize("size", [0, 1, CHUNK_BYTES - 1, CHUNK_BYTES, CHUNK_BYTES + 1, 3 * CHUNK_BYTES])
@pytest.mark.parametrize("piece", [29, CHUNK_BYTES, 10 * CHUNK_BYTES])
def test_any_size_comes_back_however_it_is_divided(size, piece):
    data = random.Random(size).randbytes(size)
    sealed = in_pieces(KEYRING.sealer("here"), data, piece)
    assert in_pieces(KEYRING.unsealer("here"), sealed, piece) == data


def test_version_1_stays_readable():
    header = "544259530100000001f715e85bedc8e41551ce9935c66800457c882163dbf32561"
    chunk = "3ed2b298a9efda0a3cc399c0b4e5e0472765568d39"
    assert KEYRING.unseal(bytes.fromhex(header + chunk), "here") == b"kept"


@given(st.integers(0, len(SHORT) - 1), st.integers(1, 255))
def test_any_changed_byte_is_noticed(at, flip):
    damaged = SHORT[:at] + bytes([SHORT[at] ^ flip]) + SHORT[at + 1 :]
    with pytest.raises(TabyardError, match="stored data at here"):
        KEYRING.unseal(damaged, "here")


@pytest.mark.parametrize("length", [0, 10, HEADER, HEADER + 5, HEADER + SEALED_CHUNK, len(LONG) - 1])
def test_truncation_is_noticed_even_between_chunks(length):
    with pytest.raises(TabyardError, match="cut short"):
        KEYRING.unseal(LONG[:length], "here")


@pytest.mark.parametrize(
    ("sealed", "binding", "problem"),
    [
        (SHORT, "elsewhere", "out of its place"),
        (SHORT + b"more", "here", "damaged"),
        (LONG[:HEADER] + LONG[HEADER + SEALED_CHUNK :], "here", "damaged"),
        (SHORT[:4] + b"\x02" + SHORT[5:], "here", "format version 2"),
        (b"x" * 100, "here", "not sealed by Tabyard"),
        (Keyring({7: bytes(32)}, b"").seal(b"", "here"), "here", "key 7"),
    ],
    ids=["moved", "extended", "chunk dropped", "newer", "foreign", "unknown key"],
)
def test_a_refusal_names_its_cause(sealed, binding, problem):
    with pytest.raises(TabyardError, match=problem):
        KEYRING.unseal(sealed, binding)

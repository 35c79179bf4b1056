import os

import obstore
import pytest
from obstore.store import LocalStore

from tabyard.core.errors import TabyardError
from tabyard.core.settings import MB, Settings
from tabyard.store.blobs import Blobs
from tabyard.store.keyring import Keyring


@pytest.fixture
def blobs(tmp_path):
    return Blobs(Settings(data_dir=tmp_path), Keyring({1: bytes(32)}, bytes(32)))


async def pieces(*items):
    for item in items:
        if isinstance(item, Exception):
            raise item
        yield item


async def read(blobs, key):
    return b"".join([chunk async for chunk in blobs.get(key)])


def stored(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


@pytest.mark.parametrize("count", [0, 1, 12])
async def test_a_blob_comes_back_and_is_unreadable_on_disk(blobs, tmp_path, count):
    piece = b"a login " * (MB // 8)
    assert await blobs.put("a/b", pieces(*[piece] * count)) == count * MB
    assert await read(blobs, "a/b") == piece * count
    assert b"a login" not in (tmp_path / "blobs/a/b").read_bytes()


async def test_a_failed_write_leaves_the_old_blob(blobs, tmp_path):
    await blobs.put("a/b", pieces(b"old"))
    with pytest.raises(ConnectionError):
        await blobs.put("a/b", pieces(*[bytes(MB)] * 12, ConnectionError()))
    assert await read(blobs, "a/b") == b"old"
    await blobs.delete("a/b")
    assert stored(tmp_path) == []


async def test_a_delete_removes_unfinished_writes_without_listing_the_folder(blobs, tmp_path, monkeypatch):
    await blobs.put("a/other", pieces(b"kept"))
    writers = [obstore.open_writer(LocalStore(tmp_path / "blobs"), "a/b", buffer_size=1) for _ in range(12)]
    for writer in writers:
        writer.write(b"begun")
    writers[0].close()
    assert len(stored(tmp_path)) == 13

    with monkeypatch.context() as patch:
        for name in ("scandir", "listdir"):
            patch.setattr(os, name, lambda *_: pytest.fail("A folder was listed."))
        await blobs.delete("a/b")

    assert stored(tmp_path) == [tmp_path / "blobs/a/other"]


async def test_a_blob_copied_to_another_key_does_not_open_and_is_kept(blobs, tmp_path):
    await blobs.put("a/b", pieces(b"mine"))
    (tmp_path / "blobs/a/c").write_bytes((tmp_path / "blobs/a/b").read_bytes())
    with pytest.raises(TabyardError, match=r"a/c is damaged.*left as it is"):
        await read(blobs, "a/c")
    assert len(stored(tmp_path)) == 2


async def test_a_missing_blob_is_an_error_to_read_but_not_to_delete(blobs):
    await blobs.delete("a/b")
    with pytest.raises(TabyardError, match="missing"):
        await read(blobs, "a/b")

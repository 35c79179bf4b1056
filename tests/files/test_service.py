import asyncio
from datetime import timedelta
from urllib.parse import unquote

import pytest
from sqlalchemy import insert

from tabyard.core.errors import TabyardError
from tabyard.core.ids import now
from tabyard.core.settings import MB, Settings
from tabyard.files.folders import Folder
from tabyard.files.service import Files
from tabyard.store.blobs import Blobs
from tabyard.store.keyring import Keyring
from tabyard.store.tables.accounts import organisations, projects

SESSION, PROJECT = Folder("p", "session-1"), Folder("p")


@pytest.fixture
async def files(database, tmp_path):
    async with database.transaction(lock=None) as transaction:
        await transaction.execute(insert(organisations).values(id="o", name="o", created_at=now()))
        await transaction.execute(
            insert(projects).values(id="p", organisation_id="o", name="p", created_at=now())
        )
    settings = Settings(data_dir=tmp_path, max_file_mb=1, max_session_files=4, max_session_files_mb=2)
    keyring = await Keyring.open(database, settings)
    return Files(database, Blobs(settings, keyring), keyring, settings)


@pytest.fixture
def blob_count(tmp_path):
    return lambda: len(list(tmp_path.glob("blobs/files/p/*")))


@pytest.fixture
def hours_later(monkeypatch):
    def travel(hours):
        for module in ("files.service", "files.folders", "store.unreferenced"):
            monkeypatch.setattr(f"tabyard.{module}.now", lambda: now() + timedelta(hours=hours))

    return travel


async def once(data):
    yield data


async def put(files, path, data=b"x", folder=SESSION):
    async with files.draft(folder, once(data)) as draft:
        return await files.save(draft, path)


async def read(files, file):
    return b"".join([chunk async for chunk in files.read(file)])


async def test_replacing_and_deleting_leave_no_blob_behind(files, blob_count):
    await put(files, "a", b"old")
    await put(files, "a", b"new")
    assert await read(files, await files.find(SESSION, "/files/a")) == b"new"
    assert blob_count() == 1
    await files.clear(SESSION)
    assert blob_count() == 0


async def test_racing_downloads_of_one_name_are_all_kept(files):
    paths = await asyncio.gather(
        *(files.store_download("p", SESSION.name, "../a.csv", once(b"x")) for _ in "123")
    )
    assert sorted(paths) == ["/files/a (1).csv", "/files/a (2).csv", "/files/a.csv"]


async def test_a_path_is_a_file_or_a_folder_but_never_both(files, blob_count):
    await put(files, "a/b")
    with pytest.raises(TabyardError, match="/files/a is a folder"):
        await put(files, "a")
    with pytest.raises(TabyardError, match="/files/a/b is a file"):
        await put(files, "a/b/c")
    assert blob_count() == 1
    assert await files.store_download("p", SESSION.name, "a", once(b"x")) == "/files/a (1)"


async def test_each_limit_is_named_and_a_full_session_can_still_replace(files, blob_count):
    with pytest.raises(TabyardError, match="1 MB at most"):
        await put(files, "a", bytes(MB + 1))
    await put(files, "a", bytes(MB))
    await put(files, "b", bytes(MB))
    with pytest.raises(TabyardError, match="2 MB of files"):
        await put(files, "c")
    for path in "abcda":
        await put(files, path)
    with pytest.raises(TabyardError, match="4 files"):
        await put(files, "e")
    assert blob_count() == 4


async def test_a_sessions_files_last_a_day_and_a_projects_stay(files, blob_count, hours_later):
    await put(files, "a")
    await put(files, "a", folder=PROJECT)
    await files.retire_session(SESSION.name)
    hours_later(23.9)
    await files.sweep()
    assert len(await files.on(SESSION)) == 1
    hours_later(24.1)
    assert await files.on(SESSION) == []
    await files.sweep()
    assert (blob_count(), len(await files.on(PROJECT))) == (1, 1)


async def test_a_blob_that_is_never_saved_is_swept_but_not_while_it_may_be(files, blob_count, hours_later):
    async with files.draft(SESSION, once(b"x")) as draft:
        await files._unreferenced.sweep()
        assert blob_count() == 1
        hours_later(1.1)
        await files._unreferenced.sweep()
        assert blob_count() == 0
        with pytest.raises(TabyardError, match="discarded"):
            await files.save(draft, "a")


async def test_a_link_needs_its_own_token_and_expires(files, blob_count, hours_later):
    def parts(link):
        path, token = link.split("?token=")
        return *unquote(path).split("/")[-2:], token

    file_id, name, token = parts(await files.publish("p", "k", "my page.png", b"picture"))
    other_token = parts(await files.publish("p", "k", "my page.png", b"another"))[2]
    assert await read(files, await files.published(file_id, name, token)) == b"picture"
    assert await files.on(PROJECT) == []
    for wrong in ("", "é", other_token):
        with pytest.raises(TabyardError, match="wrong or has expired"):
            await files.published(file_id, name, wrong)
    hours_later(1.1)
    with pytest.raises(TabyardError, match="wrong or has expired"):
        await files.published(file_id, name, token)
    await files.sweep()
    assert blob_count() == 0

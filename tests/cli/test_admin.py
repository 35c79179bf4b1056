"""Backups, moves and changes of the master key, on real servers and real PostgreSQL."""

import asyncio
import contextlib
import io
import json
import shutil
import sqlite3
import sys
import zipfile

import pytest
from sqlalchemy import insert, select

from tabyard.accounts.service import Accounts
from tabyard.core.errors import SetupError
from tabyard.core.settings import Settings
from tabyard.server.locking import locked
from tabyard.store import backups, keyring, rotation, rows, snapshots
from tabyard.store.blobs import Blobs
from tabyard.store.database import GLOBAL_LOCK, Database
from tabyard.store.keyring import Keyring, random_key
from tabyard.store.tables import metadata
from tests.support.server import Server
from tests.support.sessions import act, create, moves, read
from tests.support.site import Reply
from tests.support.videos import details
from tests.support.waiting import until
from tests.support.wire import wire

KEY, NEW_KEY = random_key().decode(), random_key().decode()
SHELL = {"kind": "shell"}


@contextlib.asynccontextmanager
async def opened(**storage):
    settings = Settings(**storage)
    settings.data_dir.mkdir(exist_ok=True)
    async with Database.open(settings.database) as database:
        yield database, Blobs(settings, await Keyring.open(database, settings))


async def chunks(data):
    yield data


def everything(**storage):
    """Rows, and opened blobs."""

    async def gather():
        async with opened(**storage) as (database, blobs):
            found = {
                name: sorted(map(repr, await database.rows(select(table))))
                for name, table in metadata.tables.items()
            }
            async for key in blobs.keys():
                found[key] = b"".join([chunk async for chunk in blobs.get(key)])
            return found

    return asyncio.run(gather())


@pytest.fixture
def folder(tmp_path):
    """A stopped installation with a key file, two blobs, and API keys that refer to later rows."""
    folder, tables = tmp_path / "source", metadata.tables
    folder.mkdir()
    (folder / "master.key").write_text(KEY)

    async def fill():
        async with opened(data_dir=folder) as (database, blobs):
            await Accounts(database, Settings(data_dir=folder)).bootstrap()
            parent = (await database.row(select(tables["keys"])))._asdict()
            children = [
                parent | {"id": f"a{n}", "digest": str(n), "name": "é\n", "parent_id": parent["id"]}
                for n in range(rows.BATCH + 1)
            ]
            async with database.transaction(lock=GLOBAL_LOCK) as transaction:
                await transaction.execute(insert(tables["keys"]), children)
            for name in "ab":
                await blobs.put(f"files/{name}", chunks(name.encode() * 300_000))

    asyncio.run(fill())
    return folder


@pytest.fixture
def admin(tabyard, monkeypatch):
    monkeypatch.setattr("tabyard.cli.admin.configure_logging", lambda _: None)  # It would outlast the test.

    def run(*arguments, key=KEY, new_key=None, **storage):
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in storage.items()]
        with monkeypatch.context() as patch:
            for name, value in (("TABYARD_MASTER_KEY", key), ("TABYARD_NEW_MASTER_KEY", new_key)):
                if value is not None:
                    patch.setenv(name, value)
            return tabyard("admin", *arguments, *flags)

    return run


@pytest.fixture
def archive(admin, folder, tmp_path):
    assert "2 blobs" in admin("backup", tmp_path / "backup.zip", data_dir=folder, key=None).line()
    return tmp_path / "backup.zip"


@pytest.fixture
def shared(postgres, tmp_path):
    blob_url = (tmp_path / "bucket").as_uri()
    return {"data_dir": tmp_path / "node", "database_url": postgres.new_database(), "blob_url": blob_url}


def test_a_signed_in_session_outlives_a_restore_a_rotation_and_a_move(admin, shared, site, tmp_path):
    site.pages["/login"] = Reply(
        "<script>location = '/home'</script>", headers={"Set-Cookie": "sid=ada; HttpOnly"}
    )

    @contextlib.contextmanager
    def serving(**storage):
        server = Server(tmp_path, warm=0, **storage).start()
        try:
            yield server
        finally:
            server.stop()

    async def visit(http, session, path):
        async with wire((await read(http, session))["websocketUrl"]) as browser:
            await browser.call("Target.createTarget", {"url": site.url(path)})
            await until(lambda: site.seen(path), "the page")
        return site.seen(path)[0].headers["Cookie"]

    async def sign_in(server):
        async with server.http() as http:
            size = {"width": 200, "height": 200}
            session = await create(http, dimensions=size, tabyard=SHELL | {"video": True})
            await visit(http, session, "/login")
            await until(lambda: site.seen("/home"), "the sign-in")
            await act(http, session, "hibernate")
            video = await details(http, session)
            path = f"/v1/sessions/{session['id']}/video?until={video['durationMs']}"
            return session, await create(http, tabyard=SHELL), (path, (await http.get(path)).content)

    async def check(server, path):
        async with server.http() as http:
            assert (await moves(http, session))[:2] == ["awake", "hibernated"]
            assert (await http.get(video_path)).raise_for_status().content == video
            await act(http, session, "resume")
            assert await visit(http, session, path) == "sid=ada"
            return await read(http, live)

    first, second, archive = tmp_path / "first", tmp_path / "second", tmp_path / "backup.zip"
    with serving(data_dir=first) as server:
        session, live, (video_path, video) = asyncio.run(sign_in(server))
        admin("backup", archive, data_dir=first, key=None).line()
    second.mkdir()
    shutil.copy(first / "master.key", second)
    admin("restore", archive, data_dir=second, key=None).line()
    admin("rotate-master-key", data_dir=second, key=None).line()
    with serving(data_dir=second) as server:
        assert asyncio.run(check(server, "/restored"))["status"] == "failed"

    key = (second / "master.key").read_text()
    admin("move", **shared | {"data_dir": second}, key=key).line()
    admin("rotate-master-key", **shared, key=key, new_key=NEW_KEY).line()
    with serving(**shared, master_key=NEW_KEY) as server:
        asyncio.run(check(server, "/moved"))  # This adds events, whose IDs come from a sequence.
        admin("backup", tmp_path / "shared.zip", **shared, key=NEW_KEY).line()
    admin("restore", tmp_path / "shared.zip", data_dir=tmp_path / "third", key=NEW_KEY).line()
    with contextlib.closing(sqlite3.connect(tmp_path / "third" / "tabyard.db")) as third:
        assert third.execute("SELECT node_id, session_id FROM slots").fetchall() == [("local", session["id"])]
        assert not third.execute("SELECT * FROM nodes").fetchall()


def test_every_value_survives_the_trip_through_postgresql_and_back(admin, folder, shared, tmp_path):
    before, stored = everything(data_dir=folder), (folder / "tabyard.db").read_bytes()
    admin("move", **shared | {"data_dir": folder}).line()
    assert (folder / "tabyard.db").read_bytes() == stored
    assert everything(**shared, master_key=KEY) == before == everything(data_dir=folder)
    admin("backup", tmp_path / "backup.zip", **shared).line()
    admin("restore", tmp_path / "backup.zip", data_dir=tmp_path / "back").line()
    assert everything(data_dir=tmp_path / "back", master_key=KEY) == before


def test_a_later_release_restores_into_the_old_schema_and_upgrades_it(
    admin, archive, folder, shared, tmp_path, monkeypatch
):
    from tabyard.store import database, restoring

    newest, later = database.known_revisions()[-1], tmp_path / "migrations"
    shutil.copytree(database._VERSIONS.parent, later)
    (later / "versions" / "9999_later.py").write_text(
        f"from alembic import op\nrevision, down_revision = '9999', {newest!r}\n"
        "def upgrade():\n    op.execute('ALTER TABLE keys RENAME COLUMN name TO label')\n"
    )

    def configure(connection, original=restoring.configure):
        config = original(connection)
        config.set_main_option("script_location", str(later))
        return config

    async def labels(location):
        async with rows.installed(location) as (connection, revision):
            found = await connection.exec_driver_sql("SELECT label FROM keys WHERE id = 'a1'")
            return revision, found.scalar()

    monkeypatch.setattr(database, "_VERSIONS", later / "versions")
    monkeypatch.setattr(restoring, "configure", configure)
    admin("backup", tmp_path / "late.zip", data_dir=folder).line()
    for source, target in ((archive, shared), (tmp_path / "late.zip", {"data_dir": tmp_path / "new"})):
        admin("restore", source, **target).line()
        assert asyncio.run(labels(Settings(**target, master_key=KEY).database)) == ("9999", "é\n")


def test_an_archive_is_private_and_holds_no_key_and_no_open_blob(admin, archive, folder):
    assert archive.stat().st_mode & 0o777 == 0o600
    with zipfile.ZipFile(archive) as entries:
        inside = b"".join(map(entries.read, entries.namelist()))
    assert KEY.encode() not in inside and b"a" * 100 not in inside
    assert "exists already" in admin("backup", archive, data_dir=folder).complaint()


def test_restore_refuses_a_wrong_key_and_a_target_that_holds_data(admin, archive, folder, tmp_path):
    before, new = everything(data_dir=folder), tmp_path / "new"
    assert "Set TABYARD_MASTER_KEY" in admin("restore", archive, data_dir=new, key=None).complaint()
    assert "does not open" in admin("restore", archive, data_dir=new, key=NEW_KEY).complaint()
    assert "installation already" in admin("restore", archive, data_dir=folder).complaint()
    in_use = (folder / "blobs").as_uri()
    assert "is not empty" in admin("restore", archive, data_dir=new, blob_url=in_use).complaint()
    assert everything(data_dir=folder) == before


def test_a_damaged_archive_is_refused_and_leaves_the_target_ready_for_a_good_one(
    admin, archive, shared, tmp_path
):
    whole, bad = archive.read_bytes(), tmp_path / "bad.zip"

    def flipped(name):
        with zipfile.ZipFile(archive) as entries:
            at = entries.getinfo(name).header_offset + 200
        return whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]

    for target in (shared, {"data_dir": tmp_path / "new"}):
        for damaged in (b"", whole[:-100], flipped("blobs/files/b"), flipped("tables/keys.jsonl")):
            bad.write_bytes(damaged)
            assert "damaged, cut short" in admin("restore", bad, **target).complaint()
        admin("restore", archive, **target).line()
    with zipfile.ZipFile(bad, "w") as entries:
        entries.writestr("manifest.json", json.dumps({"format": 2}))
    assert "newer Tabyard" in admin("restore", bad, **shared).complaint()


@pytest.mark.parametrize("replacements", [1, 100])
def test_a_backup_catches_up_with_replaced_blobs_or_says_that_it_is_not_whole(
    admin, folder, tmp_path, monkeypatch, replacements
):
    left, path = iter(range(replacements)), tmp_path / "backup.zip"

    @contextlib.asynccontextmanager
    async def overtaken(*arguments, **options):
        async with snapshots.take_snapshot(*arguments, **options) as snapshot:
            if (number := next(left, None)) is not None:
                (folder / "blobs" / snapshot.contents.blobs[-1]).rename(folder / f"blobs/files/c{number}")
            yield snapshot

    monkeypatch.setattr(backups, "take_snapshot", overtaken)
    done = admin("backup", path, data_dir=folder)
    if replacements == 1:
        assert "2 blobs" in done.line()
        admin("restore", path, data_dir=tmp_path / "new").line()
        assert (tmp_path / "new/blobs/files/c0").exists()
    else:
        assert "may not be whole" in done.complaint()
        assert "--allow-incomplete" in admin("restore", path, data_dir=tmp_path / "new").complaint()
        admin("restore", path, "--allow-incomplete", data_dir=tmp_path / "new").line()


def test_commands_refuse_a_missing_installation_and_one_that_is_in_use(admin, folder, shared, tmp_path):
    assert "no installation" in admin("backup", tmp_path / "b.zip", data_dir=tmp_path / "typo").complaint()
    assert "no installation" in admin("backup", tmp_path / "b.zip", **shared).complaint()
    assert not list(tmp_path.glob("b.zip*")) and not (tmp_path / "typo").exists()
    with locked(folder):
        assert "Another Tabyard" in admin("move", **shared | {"data_dir": folder}).complaint()
        assert "Another Tabyard" in admin("rotate-master-key", data_dir=folder, key=None).complaint()


def test_the_variable_is_rotated_from_standard_input_and_repeating_it_is_harmless(admin, folder, monkeypatch):
    rotate = lambda *flags, **keys: admin("rotate-master-key", *flags, data_dir=folder, **keys)  # noqa: E731
    assert "TABYARD_NEW_MASTER_KEY" in rotate().complaint()
    assert "32 bytes" in rotate(new_key="short").complaint()
    assert "not the one" in rotate(key=random_key().decode(), new_key=NEW_KEY).complaint()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(f"{NEW_KEY}\n".encode())))
    assert "changed" in rotate("--stdin").line()
    assert "already" in rotate(new_key=NEW_KEY).line()
    assert everything(data_dir=folder, master_key=NEW_KEY)["files/a"] == b"a" * 300_000
    with pytest.raises(SetupError, match="not the one"):
        everything(data_dir=folder, master_key=KEY)


@pytest.mark.parametrize("committed", [False, True])
def test_a_rotation_of_the_key_file_that_is_cut_short_loses_nothing(admin, folder, monkeypatch, committed):
    def crash_once_both_keys_exist(*_):
        if (folder / keyring.NEXT_KEY_FILE).exists():
            raise OSError("The power went.")

    with monkeypatch.context() as patch:
        patch.setattr(rotation, "finish_rotation" if committed else "update", crash_once_both_keys_exist)
        assert "power" in admin("rotate-master-key", data_dir=folder, key=None).complaint()
    assert everything(data_dir=folder)["files/a"] == b"a" * 300_000
    assert ((folder / "master.key").read_text() != KEY) == committed
    admin("rotate-master-key", data_dir=folder, key=None).line()
    assert [path.name for path in folder.glob("master.key*")] == ["master.key"]
    assert everything(data_dir=folder)["files/b"] == b"b" * 300_000


def test_a_lost_operator_key_is_replaced_while_the_server_runs(admin, tabyard, start_server, monkeypatch):
    server = start_server(warm=0)

    key = admin("operator-key", data_dir=server.data_dir, key=None).line()

    monkeypatch.setenv("TABYARD_URL", server.url)
    monkeypatch.setenv("TABYARD_API_KEY", key)
    lost, recovered = tabyard("keys", "--json").json()
    assert (recovered["name"], recovered["operator"]) == ("recovered", True)
    assert tabyard("keys", "revoke", lost["id"], "--json").json() == {"revoked": [lost["id"]]}


def test_an_operator_key_starts_no_installation(admin, tmp_path):
    assert "no installation" in admin("operator-key", data_dir=tmp_path).complaint()
    assert list(tmp_path.iterdir()) == []

"""Browser profiles made of an uploaded archive."""

import asyncio
import contextlib
import gzip
import io
import json
import random
import shutil
import sqlite3
import tarfile
import zipfile
from pathlib import Path

import pytest

from tabyard.core.settings import MB
from tabyard.profiles.uploads import repack
from tests.support.node import run_typescript
from tests.support.profiles import SIGNED_OUT, read_profile, signed_in, site_profile, visit
from tests.support.server import running
from tests.support.sessions import act, create, problem, release
from tests.support.stores import with_database
from tests.support.user_data import sign_in_elsewhere, tarred, zipped

EMPTY = {"Default/Preferences": b"{}"}
TWO_FILES = EMPTY | {"Default/Cookies": random.Random(1).randbytes(4096)}


def archived(scratch, form, *where):
    return Path(shutil.make_archive(scratch / "upload", form, *where)).read_bytes()


def upload(http, archive, profile=None, **fields):
    method, path = ("PATCH", f"/v1/profiles/{profile['id']}") if profile else ("POST", "/v1/profiles")
    return http.request(method, path, files={"userDataDir": ("profile", archive)}, data=fields)


async def uploaded(*arguments, **fields):
    answer = await upload(*arguments, **fields)
    assert answer.is_success, answer.text
    return answer.json()


@pytest.fixture(scope="module")
def small_server(tmp_path_factory):
    with running(tmp_path_factory.mktemp("server"), warm=0, max_profile_mb=1) as server:
        yield server


@pytest.fixture
async def small(small_server):
    async with small_server.http() as http:
        yield http


@pytest.mark.parametrize(("form", "wrapped"), [("zip", False), ("gztar", True)])
async def test_chromes_own_folder_signs_in_two_sessions_at_once(
    http, playwright, site, tmp_path, form, wrapped
):
    folder = await sign_in_elsewhere(playwright, tmp_path / "chrome", site, "ann")
    where = (tmp_path, "chrome") if wrapped else (folder,)
    archive = archived(tmp_path, form, *where)

    profile = await uploaded(http, archive)

    assert (profile["status"], profile["kind"], profile["revision"]) == ("READY", "browser", 1)
    for session in await asyncio.gather(*(create(http, profileId=profile["id"]) for _ in range(2))):
        assert await visit(session["websocketUrl"], site.url("/me")) == signed_in("ann")


async def test_a_patch_replaces_the_state_unless_it_is_refused(http, playwright, site, tmp_path):
    async def seen():
        session = await create(http, profileId=profile["id"])
        assert session["userAgent"] == "Agent/1"
        found = await visit(session["websocketUrl"], site.url("/me"))
        await release(http, session)
        return found

    folder = await sign_in_elsewhere(playwright, tmp_path / "chrome", site, "bob")
    archive = archived(tmp_path, "tar", folder / "Default")
    profile = await uploaded(http, archive, userAgent="Agent/1")

    assert (await upload(http, archive[: len(archive) // 2], profile)).status_code == 400
    assert await read_profile(http, profile["id"]) == profile
    assert await seen() == signed_in("bob")

    assert (await uploaded(http, zipped(EMPTY), profile))["revision"] == 2
    assert await seen() == SIGNED_OUT


async def test_steels_typescript_sdk_creates_and_updates(server, tmp_path):
    (tmp_path / "profile.zip").write_bytes(zipped(EMPTY))

    profile = json.loads(
        run_typescript(server, Path(__file__).with_name("upload.ts"), tmp_path / "profile.zip")
    )

    assert (profile["status"], profile["revision"], profile["userAgent"]) == ("READY", 2, "Agent/2")
    assert profile["dimensions"] == {"width": 900, "height": 700}


@pytest.mark.parametrize("pack", [zipped, tarred])
@pytest.mark.parametrize("root", ["", "./", "Default/", "home/ann/chrome/Profile 1/"])
def test_only_the_profiles_own_files_are_kept(pack, root):
    kept = ["Preferences", "Cookies", "Local Storage/leveldb/CURRENT"]
    names = [*kept, "Cache/data_0", "Code Cache/js/index", "Extensions/a/manifest.json", "._Cookies"]
    files = {root + name: name.encode() for name in names} | {"__MACOSX/Other/Preferences": b""}
    target = io.BytesIO()

    repack(io.BytesIO(pack(files)), target, MB)

    with tarfile.open(fileobj=io.BytesIO(target.getvalue())) as tar:
        found = {info.name: tar.extractfile(info).read() for info in tar}
    assert found == {f"Default/{name}": name.encode() for name in kept}


def link(kind=tarfile.SYMTYPE):
    return {"type": kind, "linkname": "Default/Preferences"}


def zip_link(name):
    info = zipfile.ZipInfo(name)
    info.external_attr = 0o120777 << 16
    return {info: b"Preferences"}


def flipped(data, at):
    changed = bytearray(data)
    changed[at] ^= 1
    return bytes(changed)


def endless_header():
    info = tarfile.TarInfo("header")
    info.type, info.size = tarfile.XHDTYPE, 4000 * MB
    return gzip.compress(info.tobuf())


BAD = {
    "zip that climbs out": (lambda: zipped(EMPTY | {"Default/../../x": b""}), 400, "outside"),
    "zip with backslashes": (lambda: zipped(EMPTY | {"Default\\..\\..\\x": b""}), 400, "outside"),
    "absolute path": (lambda: tarred(EMPTY | {"/x": b""}), 400, "outside"),
    "long name": (lambda: tarred(EMPTY | {"Default/" + "é" * 150: b""}), 400, "too long"),
    "symbolic link": (lambda: tarred(EMPTY | {"Default/Cookies": link()}), 400, "link"),
    "hard link": (lambda: tarred(EMPTY | {"Default/Cookies": link(tarfile.LNKTYPE)}), 400, "link"),
    "link in a zip": (lambda: zipped(EMPTY | zip_link("Default/Cookies")), 400, "link"),
    "file behind a link": (lambda: tarred(EMPTY | {"Default/a": link(), "Default/a/b": b""}), 400, "folder"),
    "zip bomb": (lambda: zipped(EMPTY | {"Default/a": bytes(11 * MB)}), 413, "unpacks"),
    "tar bomb": (lambda: tarred(EMPTY | {"Default/a": bytes(11 * MB)}), 413, "unpacks"),
    "header bomb": (endless_header, 413, "unpacks"),
    "bzip2 in a zip": (lambda: zipped(EMPTY, zipfile.ZIP_BZIP2), 400, "plain zip"),
    "too large": (lambda: zipped(EMPTY | {"Default/a": random.randbytes(MB + 1)}), 413, "--max-profile-mb"),
    "cut zip": (lambda: zipped(TWO_FILES)[:-30], 400, "whole"),
    "cut tar.gz": (lambda: tarred(TWO_FILES)[:-4], 400, "whole"),
    "tar cut between files": (lambda: tarred(TWO_FILES, "w")[:1024], 400, "whole"),
    "tar with a garbled header": (lambda: flipped(tarred(TWO_FILES, "w"), 1030), 400, "whole"),
    "garbled tar.gz": (lambda: flipped(tarred(TWO_FILES), -6), 400, "whole"),
    "garbled zip": (lambda: flipped(zipped(TWO_FILES), 2000), 400, "whole"),
    "empty file": (lambda: b"", 400, "whole"),
    "storage state": (lambda: b'{"cookies": []}', 400, "whole"),
    "no profile": (lambda: zipped({"notes.txt": b""}), 400, "no Chrome profile"),
    "several profiles": (
        lambda: zipped({"Profile 1/Cookies": b"", "Profile 2/Cookies": b""}),
        400,
        "Profile 2",
    ),
    "names that are not UTF-8": (lambda: tarred({"\udcff/Cookies": b"", "b/Cookies": b""}), 400, "several"),
}


@pytest.mark.parametrize("case", BAD)
async def test_a_bad_archive_is_refused_and_leaves_nothing(small, small_server, case):
    make, status, words = BAD[case]

    answer = await upload(small, make())

    assert (answer.status_code, answer.json()["param"]) == (status, "userDataDir"), answer.text
    assert words in answer.json()["message"]
    assert (await small.get("/v1/profiles")).json()["count"] == 0
    assert not [path for path in small_server.data_dir.glob("blobs/**/*") if path.is_file()]


@pytest.mark.parametrize(
    ("fields", "param"),
    [
        ({"dimensions[width]": "900"}, "dimensions"),
        ({"dimensions[width]": "wide", "dimensions[height]": "700"}, "dimensions[width]"),
        ({"colour": "red"}, "colour"),
        ({"userDataDir": "text"}, "userDataDir"),
    ],
)
async def test_a_bad_field_is_named(small, fields, param):
    status, _, named = problem(await upload(small, zipped(EMPTY), **fields))
    assert (status, named) == (400, param)


async def test_an_upload_needs_write_and_a_browser_profile_of_the_project(server, http):
    profile = await uploaded(http, zipped(EMPTY))

    assert (await upload(http, zipped(EMPTY), await site_profile(http))).status_code == 400
    async with server.http(await server.new_key(scopes=("read",))) as reader:
        assert (await upload(reader, zipped(EMPTY))).status_code == 403
    async with server.http(await server.new_key("uploads-stranger")) as stranger:
        assert (await upload(stranger, zipped(EMPTY), profile)).status_code == 404


async def test_storage_in_sqlite_is_kept_and_cookies_that_need_a_keyring_are_counted(
    http, playwright, site, tmp_path
):
    features = (
        "--enable-features=IdbSqliteOnDiskRollout:stage/UseSqliteForNewStores,"
        "DomStorageSqliteNewDatabases:DomStorageSqliteNewDatabasesStage/UseSqliteForNewDatabases"
    )
    writing = with_database('await put("token", "t1")')
    folder = await sign_in_elsewhere(playwright, tmp_path / "chrome", site, "ann", features, script=writing)
    assert (folder / "Default/LocalStorage").exists()
    assert not list(folder.glob("Default/IndexedDB/*.leveldb"))
    with contextlib.closing(sqlite3.connect(folder / "Default/Cookies")) as cookies, cookies:
        cookies.execute("CREATE TEMP TABLE copy AS SELECT * FROM cookies")
        # As macOS, Windows and a Linux keyring mark theirs.
        for mark, size in ((b"v10", 48), (b"v10", 61), (b"v11", 48)):
            sealed = mark + random.Random(size).randbytes(size)
            cookies.execute(
                "UPDATE copy SET host_key = ?, encrypted_value = ?", [f"{mark.hex()}{size}.test", sealed]
            )
            cookies.execute("INSERT INTO cookies SELECT * FROM copy")

    profile = await uploaded(http, archived(tmp_path, "gztar", folder))

    (warning,) = profile["warnings"]
    assert "keyring will not carry over: 3." in warning
    session = await create(http, profileId=profile["id"])
    assert await visit(session["websocketUrl"], site.url("/me")) == signed_in("ann")
    await act(http, session, "hibernate")
    reading = f"({with_database('return [localStorage.who, await get(`token`)]')})"
    assert await visit(session["websocketUrl"], site.url("/me"), reading) == ["ann", "t1"]

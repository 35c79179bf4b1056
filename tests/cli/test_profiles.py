import contextlib
import json
import os
import pty
import random
import shlex
import sqlite3
import subprocess
import tarfile

import pytest

from tabyard.cli.output import progress_bars
from tabyard.cli.packing import archive_of
from tests.support.profiles import add_login, cookie, signed_in, storage, visit
from tests.support.server import TABYARD
from tests.support.user_data import sign_in_elsewhere, zipped


def write(folder, *names, data=b"{}"):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder


async def test_a_site_profile_from_playwrights_file_to_its_deletion(member, connect, site, tmp_path):
    page = await connect(member("browsers", "create", "--kind", "shell").line())
    await page.goto(add_login(site).url("/login?ann"))
    await page.context.storage_state(path=tmp_path / "state.json")
    profile_id = member("profiles", "create", "[red]Shop", site.origin()).line()

    imported = member("profiles", "import", "[red]Shop", tmp_path / "state.json").line()

    assert imported == "Saved profile [red]Shop. Cookies: 1. localStorage entries: 1."
    address = member("browsers", "create", "a", "--kind", "shell", "--profile", "[red]Shop").line()
    assert await visit(address, site.url("/me")) == signed_in("ann")
    await visit(address, site.url(), "localStorage.more = 1")
    assert member("profiles", "save", profile_id).line().endswith("entries: 2.")
    assert member("profiles", "delete", profile_id).complaint()
    member("browsers", "release", "a").line()
    assert "holds" in member("profiles", "save", profile_id).complaint()

    assert "revision" in member("profiles", "edit", profile_id, "--name", "Old", "--revision", 1).complaint()
    member("profiles", "edit", profile_id, "--name", "Store", "--needs-auth", "--json").json()
    assert member("profiles").out.splitlines()[1].split()[:4] == [profile_id, "Store", "site", "needs_auth"]
    assert site.origin() in member("profiles", "show", "Store").out
    member("profiles", "delete", "Store").line()
    assert member("profiles", "--json").json() == []


async def test_a_shared_name_is_never_guessed_at(member):
    ids = [member("profiles", "create", "Shop", "https://shop.example").line() for _ in range(2)]

    complaint = member("profiles", "delete", "Shop").complaint()

    assert all(each in complaint for each in ids)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
async def test_import_takes_a_file_as_windows_saves_it(member, tmp_path, encoding):
    state = {
        "cookies": [cookie(), cookie(domain="b.test")],
        "origins": [storage("https://shop.example", é="ü")],
    }
    (tmp_path / "state").write_text(json.dumps(state, indent=2, ensure_ascii=False), encoding, newline="\r\n")
    member("profiles", "create", "Shop", "https://shop.example")

    result = member("profiles", "import", "Shop", tmp_path / "state")

    assert result.line().endswith("Cookies: 1. localStorage entries: 1.")
    assert result.err == "Cookies outside allowed_origins were left out: 1.\n"


def test_import_reads_a_pipe_and_prints_in_any_locale(member):
    profile_id = member("profiles", "create", "Zoë", "https://shop.example").line()
    command, env = (
        [TABYARD, "profiles", "import", profile_id, "-"],
        os.environ | {"PYTHONIOENCODING": "ascii"},
    )
    state = json.dumps({"cookies": [cookie()]})

    printed = subprocess.check_output(command, env=env, input=state, text=True)

    assert printed.startswith(r"Saved profile Zo\xeb. Cookies: 1.")


async def test_an_uploaded_folder_signs_in(member, playwright, site, tmp_path):
    folder = await sign_in_elsewhere(playwright, tmp_path / "chrome", site, "ann")
    (tmp_path / "empty.zip").write_bytes(zipped({"Preferences": b"{}"}))
    profile_id = member("profiles", "upload", tmp_path / "empty.zip", "--dimensions", "900x700").line()

    replaced = member("profiles", "upload", folder, "--replace", profile_id, "--json")

    assert (replaced.json()["id"], replaced.json()["dimensions"]["width"]) == (profile_id, 900)
    assert "may still have this folder open" in replaced.err
    assert "keyring" not in replaced.err
    address = member("browsers", "create", "--profile", profile_id).line()
    assert await visit(address, site.url("/me")) == signed_in("ann")


@pytest.mark.parametrize("start", [".", "Default"])
def test_caches_and_other_profiles_never_leave_the_machine(tmp_path, start):
    write(
        tmp_path, "Default/Preferences", "Default/IndexedDB/a/1.log", "Default/Cache/a", "Profile 1/Cookies"
    )

    with archive_of(tmp_path / start, progress_bars()) as archive, tarfile.open(fileobj=archive) as tar:
        assert tar.getnames() == ["Default/IndexedDB/a/1.log", "Default/Preferences"]


async def test_cookies_locked_by_a_keyring_are_pointed_out(member, tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "Cookies")) as database:
        database.executescript("CREATE TABLE cookies AS SELECT CAST('v11sealed' AS BLOB) AS encrypted_value")

    assert "keyring will not carry over: 1." in member("profiles", "upload", tmp_path).err


def test_a_terminal_gets_progress_bars_and_a_pipe_gets_only_the_id(member, tmp_path):
    write(tmp_path, "Preferences", data=random.randbytes(2_000_000))
    screen, terminal = pty.openpty()
    command, env = [TABYARD, "profiles", "upload", tmp_path], os.environ | {"TERM": "xterm"}
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, stderr=terminal, text=True) as process:
        os.close(terminal)
        drawn = b""
        with os.fdopen(screen, "rb", buffering=0) as reader, contextlib.suppress(OSError):
            while chunk := reader.read(4096):
                drawn += chunk
        printed = process.stdout.read()

    assert [printed] == [f"{profile['id']}\n" for profile in member("profiles", "--json").json()]
    for bar in (b"Packing", b"Uploading"):
        assert b"2.0/2.0 MB" in drawn.rpartition(bar)[2].splitlines()[0]


@pytest.mark.parametrize(
    ("command", "named"),
    [
        ("show nothing", "no profile"),
        ("create Other ftp://shop.example", "site"),
        ("create \x1b[2J https://shop.example", "control characters"),
        ("edit Shop", "something to change"),
        ("import Shop missing", "Cannot read missing"),
        ("import Shop two", "Cannot read two"),
        ("import Shop cut.json", "not valid JSON"),
        ("import Shop empty.json", "empty.json is empty"),
        ("import Shop nan.json", "nan.json is not valid JSON: it has NaN"),
        ("import Shop list.json", "is not Playwright's storage state"),
        ("import Shop bad.json", "'sid'"),
        ("upload missing", "no folder or archive"),
        ("upload .", "no Chrome profile"),
        ("upload two", "several profiles"),
        ("upload nested/linked", "is a link"),
        ("upload cut.json", "zip archive"),
        ("upload two/a --replace Shop", "site profile"),
        ("upload two/a --user-agent \udcff", "UTF-8"),
    ],
)
async def test_a_mistake_gets_a_sentence(member, tmp_path, monkeypatch, command, named):
    monkeypatch.chdir(write(tmp_path, "two/a/Preferences", "two/b/Preferences", "nested/linked/Preferences"))
    (tmp_path / "nested/linked/Cookies").symlink_to("Preferences")
    write(tmp_path, "cut.json", data=b'{"cookies": [{"value": "secret-value')
    write(tmp_path, "empty.json", data=b"")
    write(tmp_path, "nan.json", data=b'{"cookies": [{"expires": NaN}]}')
    write(tmp_path, "list.json", data=json.dumps({"list": [cookie()]}).encode())
    write(tmp_path, "bad.json", data=json.dumps({"cookies": [cookie(sameSite="Often")]}).encode())
    member("profiles", "create", "Shop", "https://shop.example")

    complaint = member("profiles", *shlex.split(command)).complaint()

    assert named in complaint
    assert "secret-value" not in complaint

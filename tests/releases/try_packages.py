"""Installs the packages as their users would. scripts/try-packages names this file, so pytest runs it."""

import os
import pwd
import re
import shlex
import subprocess
import tarfile
import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest

from tests.support import mcp
from tests.support import server as servers
from tests.support.dashboard import joined
from tests.support.recordings import events_of
from tests.support.sessions import create, release

ROOT = Path(__file__).parents[2]
IMPORT_ALL = """
import importlib, pkgutil, tabyard
for module in pkgutil.walk_packages(tabyard.__path__, "tabyard."):
    try:
        module.name.endswith((".__main__", ".migrations.env")) or importlib.import_module(module.name)
    except ModuleNotFoundError as error:
        print(error.name.partition(".")[0])
"""
AGENT_EXTRA = {"pydantic_ai", "anthropic", "openai"}

pytestmark = pytest.mark.timeout(900)


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def tracked(*paths):
    return set(run("git", "-C", ROOT, "ls-files", "-z", *paths).split("\0")[:-1])


@dataclass
class User:
    """`nobody` if this runs as root, in a home of its own."""

    home: Path
    account: pwd.struct_passwd

    def command(self, *words):
        uid, gid = self.account.pw_uid, self.account.pw_gid
        become = (
            ["setpriv", f"--reuid={uid}", f"--regid={gid}", "--clear-groups"] if os.geteuid() == 0 else []
        )
        clean = ["env", "-C", self.home, "-u", "PYTHONPATH", f"HOME={self.home}", "PATH=/usr/bin:/bin"]
        return list(map(str, [*become, *clean, *words]))

    def venv(self, name, requirement):
        run(*self.command(os.environ.get("PYTHON", "python3"), "-m", "venv", name))
        run(*self.command(f"{name}/bin/pip", "install", "--quiet", "--no-compile", requirement))
        return self.home / name


@pytest.fixture(scope="module")
def user():
    account = pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())
    with tempfile.TemporaryDirectory(prefix="tabyard-packages-") as home:
        os.chown(home, account.pw_uid, account.pw_gid)
        yield User(Path(home), account)


@pytest.fixture(scope="module")
def built(user):
    """The sdist of the working tree, and the wheel of that sdist."""
    run(user.venv("builder", "build") / "bin/python", "-m", "build", "--outdir", user.home / "dist", ROOT)
    [sdist], [wheel] = user.home.glob("dist/*.tar.gz"), user.home.glob("dist/*.whl")
    return sdist, wheel


@pytest.fixture(scope="module", params=["wheel", "git"])
def venv(request, user):
    if request.param == "wheel":
        return user.venv("wheel", request.getfixturevalue("built")[1])
    # git reads no repository that another user owns.
    repository = user.home / "tabyard.git"
    run("git", "clone", "--bare", "--no-local", "--single-branch", ROOT, repository)
    run("chown", "-R", str(user.account.pw_uid), repository)
    return user.venv("git", f"git+{repository.as_uri()}")


@pytest.fixture(scope="module")
def installed(user, venv):
    """A server of that installation, whose command the tests' shorthand now runs."""
    command = venv / "as-user"
    command.write_text(f'#!/bin/sh\nexec {shlex.join(user.command(venv / "bin/tabyard"))} "$@"\n')
    command.chmod(0o755)
    with pytest.MonkeyPatch.context() as patch:
        for module in (servers, mcp):
            patch.setattr(module, "TABYARD", str(command))
        with servers.running(venv, command=(command, "serve"), warm=1, isolation="namespace") as server:
            yield server


def test_the_sdist_holds_the_tracked_files_and_no_other(built):
    with tarfile.open(built[0]) as sdist:
        assert {name.partition("/")[2] for name in sdist.getnames()} == tracked() | {"PKG-INFO"}


def test_the_wheel_holds_the_whole_package_its_licence_and_nothing_else(built):
    with zipfile.ZipFile(built[1]) as wheel:
        names = {re.sub(r"^tabyard-.*\.dist-info", "info", name) for name in wheel.namelist()}

    described = {f"info/{name}" for name in ("METADATA", "RECORD", "WHEEL", "entry_points.txt")}
    assert names == {name.removeprefix("src/") for name in tracked("src")} | described | {
        "info/licenses/LICENSE"
    }


def test_every_import_is_a_declared_dependency(user, venv):
    assert set(run(*user.command(venv / "bin/python", "-c", IMPORT_ALL)).split()) <= AGENT_EXTRA


async def test_it_serves_a_session_without_root(installed, site, connect):
    async with installed.http() as http:
        session = await create(http, tabyard={"record": True})
        page = await connect(session["websocketUrl"])
        await page.goto(site.url())
        assert await page.title() == "Home"
        assert (await http.get(session["debugUrl"])).is_success
        await release(http, session)
        assert "Home" in str(await events_of(http, session))
    assert psutil.Process(installed.process.pid).uids().effective != 0


async def test_it_serves_the_dashboard_and_the_reference(installed):
    async with joined(installed, "default") as member:
        page = await member.get(f"{member.home}/members")
        assert member.email in page.text
        [static] = set(re.findall(r'"([^"]*/static/\w+)/', page.text))
        folder = "src/tabyard/console/static"
        for name in tracked(folder):
            if not name.endswith("LICENSE"):
                served = await member.get(member.base_url.join(name.replace(folder, static)))
                assert served.content == (ROOT / name).read_bytes(), name
        assert "/v1/sessions" in (await member.get(f"{installed.url}/docs")).text


async def test_it_serves_mcp_over_http(installed, site):
    async with mcp.over_http(installed.url, installed.key) as client:
        await mcp.log_in(client, mcp.login_page(site))


async def test_it_serves_mcp_over_stdio_and_has_the_skill(installed, venv, site):
    async with mcp.over_stdio(
        mcp.private_settings(venv / "private"), "--allow-private", "127.0.0.1/32"
    ) as client:
        await mcp.log_in(client, mcp.login_page(site))
    assert "browser_session" in installed.cli("skill").stdout

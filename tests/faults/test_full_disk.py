"""A full disk refuses what needs room, loses nothing, and is forgotten once there is room again."""

import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from tabyard.core.settings import MB
from tests.support.profiles import add_login, read_profile, signed_in, visit
from tests.support.recordings import events_of
from tests.support.server import TABYARD, Server
from tests.support.sessions import act, create, problem, read, release, timeline
from tests.support.site import Reply
from tests.support.stores import fill_database, with_database
from tests.support.waiting import until
from tests.support.wire import wire

NO_ROOM = (503, "store_unavailable", None)
SHELL = {"tabyard": {"kind": "shell"}}
SMALL_FILE = {"file": ("a.txt", b"kept")}


class SmallDisk:
    """A tmpfs at `folder`, which exists only for commands that begin with `enter`."""

    def __init__(self, folder, holder):
        self.folder = folder
        self.enter = ["nsenter", "--target", str(holder), "--user", "--mount", "--preserve-credentials"]
        self.inside = Path(f"/proc/{holder}/root{folder}")
        self._ballast = self.inside / "ballast"

    def fill(self, leaving=0):
        with self._ballast.open("ab", buffering=0) as ballast, contextlib.suppress(OSError):
            while shutil.disk_usage(self.inside).free > leaving:
                ballast.write(bytes(MB))

    def empty(self):
        self._ballast.unlink()


@pytest.fixture
def disk():
    script = 'mount -t tmpfs -o size=64m tmpfs "$0" && echo mounted && exec cat'
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(
            ["unshare", "--map-root-user", "--mount", "sh", "-c", script, folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        ) as holder,
    ):
        assert holder.stdout.readline() == b"mounted\n"
        yield SmallDisk(Path(folder), holder.pid)


@contextlib.contextmanager
def serving(disk, tmp_path, **settings):
    server = Server(tmp_path, command=[*disk.enter, TABYARD, "serve"], warm=0, **settings).start()
    try:
        yield server
    finally:
        server.stop()
    assert "Traceback" not in server.log()


async def test_a_full_data_folder(disk, tmp_path, site):
    login, me = add_login(site).url("/login?ann"), site.url("/me")
    with serving(disk, tmp_path, data_dir=disk.folder / "data", min_free_disk_mb=16) as server:
        async with server.http() as http:
            working, stored = await create(http, **SHELL), await create(http, **SHELL)
            for session in (working, stored):
                await visit(session["websocketUrl"], login, "history.replaceState(0, '', '/')")
            await act(http, stored, "hibernate")

            # Users cannot take the room that it needs to delete what they stored.
            large = {"file": ("large", os.urandom(25 * MB))}
            (await http.post("/v1/files", files=large)).raise_for_status()
            assert problem(await http.post("/v1/files", files=large)) == NO_ROOM
            (await http.delete("/v1/files/large")).raise_for_status()
            (await http.post("/v1/files", files=SMALL_FILE)).raise_for_status()

            disk.fill()
            assert problem(await http.post(f"/v1/sessions/{working['id']}/hibernate")) == NO_ROOM
            assert problem(await http.post("/v1/files", files={"file": ("a.txt", b"lost")})) == NO_ROOM
            assert (await read(http, working))["status"] == "live"
            assert await visit(working["websocketUrl"], me) == signed_in("ann")
            assert (await http.get("/v1/files/a.txt")).content == b"kept"

            disk.empty()
            await act(http, working, "hibernate")
            disk.fill()
            server.stop(signal.SIGKILL)
            with pytest.raises(RuntimeError, match="no room"):
                server.start()
            disk.empty()
            server.start()
            for session in (working, stored):
                assert await visit(session["websocketUrl"], me) == signed_in("ann")


async def test_what_a_disk_under_its_reserve_does_not_keep_is_told(disk, tmp_path, site):
    login, me = add_login(site).url("/login?ann"), site.url("/me")
    file = site.add("/report.csv", Reply("a,b", headers={"Content-Disposition": "attachment"}))
    with serving(disk, tmp_path, data_dir=disk.folder / "data", min_free_disk_mb=32) as server:
        async with server.http() as http:
            watched = await create(http, tabyard={"kind": "shell", "record": True, "video": True})
            await visit(watched["websocketUrl"], login, "history.replaceState(0, '', '/')")
            await until(lambda: any(disk.inside.glob("data/blobs/recordings/*")), "the recording to begin")
            disk.fill(leaving=24 * MB)

            assert problem(await http.get("/healthz")) == NO_ROOM
            await visit(watched["websocketUrl"], me, f"console.log('routine'), location.href = '{file}', 1")
            await until(lambda: "not kept" in server.log(), "the download to be refused")
            server.stop()
            assert (server.process.returncode, "could not keep everything" in server.log()) == (1, True)

        disk.empty()
        server.start()
        async with server.http() as http:
            told = await read(http, watched)
            assert sorted(each.partition(".")[0] for each in told["tabyard"]["warnings"]) == [
                "A download was not kept",
                "The recording was cut short",
                "The video was cut short",
            ]
            assert (await events_of(http, watched))[-1]["data"]["tag"] == "tabyard.cut"
            noted = str([each["text"] for each in await timeline(http, watched)])
            assert "Its name was report.csv" in noted
            assert "dropped, since the server's disk has no room" in noted
            assert await visit(told["websocketUrl"], me) == signed_in("ann")
    assert server.process.returncode == 0


async def test_a_full_temporary_folder(disk, tmp_path, site):
    login, me = add_login(site).url("/login?ann"), site.url("/me")
    with serving(disk, tmp_path, env={"TMPDIR": str(disk.folder)}) as server:
        async with server.http() as http:
            stored, saver = await create(http, **SHELL), await create(http, persistProfile=True, **SHELL)
            for session in (stored, saver):
                await visit(session["websocketUrl"], login, fill_database(2))
                await act(http, session, "hibernate")
            await until(lambda: not any(disk.inside.iterdir()), "the browsers' folders to go")
            await act(http, saver, "resume")

            disk.fill()
            assert problem(await http.post("/v1/sessions")) == NO_ROOM
            assert problem(await http.post(f"/v1/sessions/{stored['id']}/resume")) == NO_ROOM
            assert problem(await http.post(f"/v1/sessions/{saver['id']}/hibernate")) == NO_ROOM
            assert problem(await http.post("/v1/profiles", files={"userDataDir": bytes(MB)})) == NO_ROOM
            async with wire(saver["websocketUrl"]) as client:
                assert await client.evaluate("localStorage.who") == "ann"
            assert problem(await http.post(f"/v1/sessions/{saver['id']}/release"))[:2] == (409, "save_failed")
            assert "no room" in (await read_profile(http, saver["profileId"]))["error"]

            disk.empty()
            await release(http, saver)
            assert (await read_profile(http, saver["profileId"]))["error"] is None
            for session in (stored, await create(http, profileId=saver["profileId"], **SHELL)):
                found = await visit(
                    session["websocketUrl"], me, with_database("return [...seen, !!await get(1)]")
                )
                assert found == [*signed_in("ann"), True]


async def test_a_log_that_cannot_be_written(tmp_path):
    command = ["sh", "-c", 'exec "$0" serve 2>/dev/full', TABYARD]
    server = Server(tmp_path, command=command, warm=0).start()
    try:
        async with server.http() as http:
            await release(http, await create(http, **SHELL))
    finally:
        server.stop()

"""Through the bridge, a client's own files work as they do with a local Chrome."""

import asyncio
import json
from types import SimpleNamespace

import pytest
from websockets.exceptions import InvalidStatus

from tabyard.client import AsyncTabyard
from tabyard.client._bridge.files import SessionFiles
from tabyard.client._bridge.relay import without_dragged_files
from tests.support.node import ROOT, TSX
from tests.support.sessions import read
from tests.support.site import Reply
from tests.support.wire import wire

PAGE = """<a href=/report>Report</a><input type=file id=one><input type=file id=many webkitdirectory>
<div id=zone style="height: 300px" ondragover="event.preventDefault()"
ondrop="event.preventDefault(); window.dropped = event.dataTransfer.files"></div>"""
READ = "(files) => Promise.all([...files].map(async (f) => [f.webkitRelativePath || f.name, await f.text()]))"


@pytest.fixture
def url(site):
    site.add("/report", Reply("3 boats", headers={"Content-Disposition": "attachment; filename=report.txt"}))
    return site.add("/files", PAGE)


async def test_playwright_saves_downloads_and_sends_local_files(server, http, playwright, url, tmp_path):
    (tmp_path / "album/2026").mkdir(parents=True)
    (tmp_path / "album/2026/a.txt").write_text("quay")
    async with (
        AsyncTabyard(server.key, base_url=server.url) as client,
        client.bridge(tabyard={"kind": "shell"}) as bridge,
    ):
        browser = await playwright.chromium.connect_over_cdp(bridge.http_url)
        for page in (browser.contexts[0].pages[0], await browser.new_page()):
            await page.goto(url)
            async with page.expect_download() as begun:
                await page.click("a")
            await (await begun.value).save_as(tmp_path / "saved.txt")
            assert (
                (tmp_path / "saved.txt").read_text()
                == (await (await begun.value).path()).read_text()
                == "3 boats"
            )

        await page.set_input_files("#many", tmp_path / "album")
        assert await page.evaluate(f"({READ})(many.files)") == [["album/2026/a.txt", "quay"]]
        cdp = await page.context.new_cdp_session(page)
        drag = {
            "x": 50,
            "y": 200,
            "data": {"items": [], "files": [str(tmp_path / "saved.txt")], "dragOperationsMask": 1},
        }
        for step in ("dragEnter", "dragOver", "drop"):
            await cdp.send("Input.dispatchDragEvent", drag | {"type": step})
        await page.wait_for_function("window.dropped")
        assert await page.evaluate(f"({READ})(dropped)") == [["saved.txt", "3 boats"]]
        with pytest.raises(Exception, match="There is no file at"):
            await cdp.send("DOM.setFileInputFiles", {"files": [str(tmp_path / "absent")]})
        with pytest.raises(InvalidStatus, match="404"):
            async with wire(bridge.cdp_url[:-1]):
                pass
    assert (await read(http, {"id": bridge.session_id}))["status"] == "released"


@pytest.mark.light
async def test_the_command_gives_puppeteer_a_session_and_releases_it(server, http, url, tmp_path):
    (tmp_path / "note.txt").write_text("tide")
    script = ROOT / "tests/clients/bridged.ts"
    done = await asyncio.to_thread(server.cli, "bridge", "--", *TSX, script, url, tmp_path, cwd=ROOT)
    assert done.returncode == 0, done.stdout + done.stderr
    assert [(tmp_path / name).read_text() for name in ("report.txt", "report (1).txt")] == ["3 boats"] * 2
    assert (await read(http, {"id": done.stdout.strip()}))["status"] == "released"


@pytest.mark.parametrize("name", ["../../escaped", "/etc/escaped", "..", "a\\..\\b", ".hidden", "x" * 999])
def test_a_downloads_name_cannot_leave_its_folder(tmp_path, name):
    files = SessionFiles(SimpleNamespace(download=lambda _, file: file.write(b"x")), "session")
    saved = files.fetch("guid", tmp_path / "in", name)
    assert list(tmp_path.rglob("*")) == [tmp_path / "in", saved] and not saved.name.startswith(".")


@pytest.mark.parametrize("method", ["Input.dragIntercepted", r"Input.\u0064ragIntercepted"])
def test_the_session_cannot_name_a_local_file_in_a_drag(method):
    event = '{"method":"METHOD","params":{"data":{"items":[],"files":["/private.txt"]}}}'.replace(
        "METHOD", method
    )
    for message in (event, event.encode()):
        assert json.loads(without_dragged_files(message))["params"] == {"data": {"items": []}}

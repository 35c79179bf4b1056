"""Files over MCP: inline on either transport, and by local path over stdio."""

import base64
import os
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tabyard.cli.agent.local_files import LocalFiles
from tabyard.core.errors import TabyardError
from tabyard.tools.files import inline
from tabyard.tools.requests import InlineFile
from tests.support.mcp import over_http, over_stdio
from tests.support.site import Reply
from tests.support.waiting import PATIENCE, until

PICTURE = bytes(range(256))
PAGE = """<input type=file multiple id=files><input type=file webkitdirectory id=folder><output></output>
<a id=report href=/report>Report</a> <a id=picture href=/picture>Picture</a>
<script>
onchange = async ({target}) => {
  const describe = async file => `${file.webkitRelativePath || file.name}=${await file.text()}`
  const seen = [...target.files].map(describe)
  document.querySelector("output").textContent = (await Promise.all(seen)).sort().join(" ")
}
</script>"""


def attachment(name, body):
    return Reply(body, headers={"Content-Disposition": f"attachment; filename={name}"})


@pytest.fixture
def page(site):
    versions = iter(range(1, 10))
    site.add("/report", lambda _: attachment("report.csv", f"version,{next(versions)}\r\nzoë,1"))
    site.add("/picture", lambda _: attachment("dot.png", PICTURE))
    return site.add("/files", PAGE)


async def opened(client, url):
    first = await client.call_tool("browser_session", {"operation": "open", "url": url})
    session_id = re.search(r"sessionId: (\S+)", first.content[0].text)[1]

    async def call(operation, *, fails=False, **fields):
        arguments = {"operation": operation, "session_id": session_id, **fields}
        result = await client.call_tool("browser_session", arguments)
        assert result.is_error == fails, result.content[0].text
        return result

    return call


def upload(*files, shows, selector="#files"):
    return [{"type": "upload", "selector": selector, "files": files}, {"type": "wait", "text": shows}]


async def download(call, selector):
    """What the result says to fetch it by. On a loaded machine, a later action may be the one to say."""
    actions = [{"type": "click", "selector": selector}]

    async def named():
        said = (await call("act", actions=actions)).content[0].text
        actions[:] = [{"type": "wait", "duration": 0}]
        return re.search(r'"file":"(.*?)"', said)

    return (await until(named, "a download"))[1]


async def test_files_travel_inline(server, page, tmp_path):
    async with over_http(server.url, server.key) as client:
        call = await opened(client, page)
        assert "no download" in (await call("download", fails=True)).content[0].text

        files = [{"name": "a.txt", "text": "zoë"}, {"name": "b.bin", "base64": "aGk"}]
        await call("act", files=files, actions=upload("a.txt", "b.bin", shows="a.txt=zoë b.bin=hi"))
        again = await call("act", files=files[:1], actions=upload("a.txt", shows="a.txt=zoë"))
        assert "/files/a.txt replaced" in again.content[0].text

        await call("download", file=await download(call, "#report"))
        second = await download(call, "#report")
        assert (await call("download", file=second)).content[0].text.endswith("version,2\r\nzoë,1")
        to_file = [{"type": "navigate", "url": page.replace("/files", "/picture")}]
        assert '"file":' in (await call("act", actions=to_file, fails=True)).content[0].text
        resource = (await call("download")).content[1].resource
        assert (base64.b64decode(resource.blob), resource.mime_type) == (PICTURE, "image/png")

        (tmp_path / "local.txt").write_text("private")
        await call("act", actions=upload(str(tmp_path / "local.txt"), shows="private"), fails=True)
        await call("download", save_to=str(tmp_path), fails=True)
        await call("close")
        assert "version,1" in (await call("download", file="report.csv")).content[0].text


async def test_a_slow_download_is_whole_when_it_is_fetched(server, site, page, request):
    rest = threading.Event()

    class Slow(BaseHTTPRequestHandler):
        def do_GET(self):
            if self.path != "/slow.csv":
                self.send_error(404)
                return
            self.send_response(200)
            self.send_header("Content-Type", "text/csv")
            self.send_header("Content-Length", "4003")
            self.end_headers()
            self.wfile.write(b"row\n" * 1000)
            rest.wait(PATIENCE)
            self.wfile.write(b"end")

    with ThreadingHTTPServer(("127.0.0.1", 0), Slow) as slow:
        threading.Thread(target=slow.serve_forever, args=(0.02,), daemon=True).start()
        request.addfinalizer(slow.shutdown)
        site.add("/report", Reply("", 302, {"Location": f"http://a.test:{slow.server_port}/slow.csv"}))
        async with over_http(server.url, server.key) as client:
            call = await opened(client, page)
            running = await download(call, "#report")
            assert running.startswith("dl_")
            rest.set()
            assert (await call("download", file=running)).content[0].text.endswith("row\nend")


async def test_files_travel_by_local_path(server, page, tmp_path):
    (tmp_path / "my cv.txt").write_text("Ada")
    env = {"TABYARD_URL": server.url, "TABYARD_API_KEY": server.key}
    async with over_stdio(env, "--allow-folder", str(tmp_path), "--no-structured-content") as client:
        assert "save_to" in (await client.list_tools()).tools[0].input_schema["properties"]
        call = await opened(client, page)
        sent = await call("act", actions=upload(str(tmp_path / "my cv.txt"), shows="my cv.txt=Ada"))
        assert sent.structured_content is None
        (tmp_path / "site/css").mkdir(parents=True)
        for name in ("site/index.html", "site/css/a.css"):
            (tmp_path / name).write_text("ok")
        whole = "site/css/a.css=ok site/index.html=ok"
        await call("act", actions=upload(f"{tmp_path}/site/", shows=whole, selector="#folder"))
        refused = await call("act", actions=upload(__file__, shows="import"), fails=True)
        assert refused.content[0].text.startswith("Error FORBIDDEN")

        file = await download(call, "#picture")
        for name in ("dot.png", "dot (1).png"):
            saved = await call("download", file=file, save_to=f"{tmp_path}/got/")
            assert f"savedTo: {tmp_path}/got/{name}" in saved.content[0].text
            assert (tmp_path / "got" / name).read_bytes() == PICTURE
        await call("download", file=file, save_to=str(tmp_path / "my cv.txt"), fails=True)
    assert (tmp_path / "my cv.txt").read_text() == "Ada"


def test_no_path_leads_out_of_an_allowed_folder(tmp_path):
    allowed, beside = tmp_path / "work", tmp_path / "work-2"
    (allowed / "inner").mkdir(parents=True)
    beside.mkdir()
    (beside / "secret").write_text("secret")
    (allowed / "inner/link").symlink_to(beside / "secret")
    (allowed / "door").symlink_to(beside)
    (allowed / "dangling").symlink_to(beside / "new")
    os.mkfifo(allowed / "pipe")
    local = LocalFiles([allowed])

    def send(path):
        local.with_uploads_sent(None, "session", [{"type": "upload", "files": [path]}])

    for path in ("../work-2/secret", "inner/link", "door/secret", "door/new/", "dangling"):
        for use in (send, local.destination):
            with pytest.raises(TabyardError, match="does not lead to an allowed folder"):
                use(f"{allowed}/{path}")
    for path, complaint in (
        ("inner", "does not lead"),
        ("pipe", "not an ordinary"),
        ("no", "does not exist"),
    ):
        with pytest.raises(TabyardError, match=complaint):
            send(f"{allowed}/{path}")
    with pytest.raises(TabyardError, match="--allow-folder"):
        LocalFiles([]).destination(f"{allowed}/new")
    assert [each.name for each in beside.iterdir()] == ["secret"]


def test_contents_are_kept_exactly():
    assert inline(b"\xef\xbb\xbfa;b\r\n") == {"content": {"text": "\ufeffa;b\r\n"}}
    assert inline("zoë".encode("utf-16"))["content"] == {"text": "zoë"}
    assert inline("zoë".encode("cp1252")) == {"base64": "em/r"}
    for spelling in (base64.encodebytes(PICTURE), base64.urlsafe_b64encode(PICTURE).rstrip(b"=")):
        assert InlineFile(name="a", base64=spelling.decode()).contents() == PICTURE
    with pytest.raises(ValueError, match="base64 is not valid"):
        InlineFile(name="a", base64="plain text!")

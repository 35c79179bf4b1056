import asyncio
import io
import random
import signal
import zipfile

import pytest
import steel as steel_sdk

from tabyard.core.settings import MB
from tests.support.server import running
from tests.support.site import Reply, Site
from tests.support.waiting import until

pytestmark = pytest.mark.light

DATA = random.Random(1).randbytes(700_000)
BOUNDARY = {"content-type": "multipart/form-data; boundary=b"}
FILE_HEAD = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n'


@pytest.fixture(scope="module")
def small_server(tmp_path_factory):
    """Process isolation, and a size limit that is quick to reach."""
    with running(tmp_path_factory.mktemp("server"), isolation="process", max_file_mb=1) as server:
        yield server


@pytest.fixture
async def session(steel):
    return await steel.sessions.create()


@pytest.fixture
async def project(server, request):
    """A client of a project that has no files."""
    async with server.http(await server.new_key(f"files-{hash(request.node.name) % 10**9}")) as http:
        yield http


def text(value):
    return (None, value)


def attachment(site, name, body=b"a,b", path="/get"):
    return site.add(path, Reply(body, headers={"Content-Disposition": f'attachment; filename="{name}"'}))


async def paths(steel, session):
    return sorted(file.path for file in (await steel.sessions.files.list(session.id)).data)


async def listed(steel, session, path):
    async def is_there():
        return path in await paths(steel, session)

    await until(is_there, path)


async def contents(steel, session, path):
    return await (await steel.sessions.files.download(path, session_id=session.id)).read()


async def click_link(page, url):
    await page.set_content(f'<a href="{url}">Get</a>')
    await page.click("a", no_wait_after=True)


async def choose(page, *files):
    """Fills a file input by path, as Puppeteer's `uploadFile` does."""
    cdp = await page.context.new_cdp_session(page)
    found = await cdp.send("Runtime.evaluate", {"expression": "document.querySelector('input')"})
    await cdp.send("DOM.setFileInputFiles", {"objectId": found["result"]["objectId"], "files": list(files)})


async def open_form(page, site):
    site.add("/sent", "Thanks")
    form = "<form action=/sent method=post enctype=multipart/form-data><input type=file name=f><button>Go"
    await page.goto(site.add("/form", form))


async def submit(page, site):
    await page.click("button")
    await page.wait_for_url("**/sent")
    return site.seen("/sent")[-1].body


async def test_the_sdk_uploads_lists_downloads_zips_and_deletes(steel, session):
    files = steel.sessions.files
    first = await files.upload(session.id, file=("Ünï #1 100%25 字.bin", DATA))
    await files.upload(session.id, file=("ignored", b""), path="d/empty.txt")
    await files.upload(session.id, file=("own.json", b"{}"), path="/files/d/")
    assert (first.path, first.size) == ("/files/Ünï #1 100%25 字.bin", len(DATA))
    assert await paths(steel, session) == ["/files/d/empty.txt", "/files/d/own.json", first.path]
    assert await contents(steel, session, first.path) == DATA

    archive = zipfile.ZipFile(io.BytesIO(await (await files.download_archive(session.id)).read()))
    expected = {"d/empty.txt": b"", "d/own.json": b"{}", "Ünï #1 100%25 字.bin": DATA}
    assert {name: archive.read(name) for name in archive.namelist()} == expected

    await files.delete(first.path, session_id=session.id)
    with pytest.raises(steel_sdk.NotFoundError):
        await contents(steel, session, first.path)
    await files.delete_all(session.id)
    assert await paths(steel, session) == []
    assert (
        zipfile.ZipFile(io.BytesIO(await (await files.download_archive(session.id)).read())).namelist() == []
    )


async def test_every_encoding_of_a_path_finds_the_file_and_none_renders_it(http, session):
    base = f"/v1/sessions/{session.id}/files"
    await http.post(base, files=[("file", ("x", b"<script>")), ("path", text("d/a.html"))])
    for path in ("%2Ffiles%2Fd%2Fa.html", "/files/d/a.html", "files/d/a.html", "d/a.html", "d%2Fa.html"):
        answer = await http.get(f"{base}/{path}")
        assert answer.content == b"<script>"
    assert answer.headers["content-type"] == "application/octet-stream"
    assert answer.headers["content-disposition"].startswith('attachment; filename="a.html"')
    assert answer.headers["x-content-type-options"] == "nosniff"
    assert (await http.get(f"{base}/..%2Fa.html")).status_code == 400
    assert (await http.get(f"{base}/d%252Fa.html")).status_code == 404


async def test_project_files_are_copied_into_a_session_by_path(steel, http, session):
    made = await steel.files.upload(file=("cv.pdf", DATA), path="people/cv.pdf")
    assert made.path == "people/cv.pdf"
    assert made.path in [file.path for file in (await steel.files.list()).data]
    assert await (await steel.files.download(made.path)).read() == DATA
    copied = await http.post(f"/v1/sessions/{session.id}/files", files={"file": text(made.path)})
    await steel.files.delete(made.path)
    assert made.path not in [file.path for file in (await steel.files.list()).data]
    assert copied.json()["path"] == "/files/cv.pdf"
    assert await contents(steel, session, "cv.pdf") == DATA


async def test_a_url_is_fetched_under_the_address_policy(project, site):
    async def upload(url):
        return await project.post("/v1/files", files={"file": text(url)})

    assert (await upload(attachment(site, "named.csv"))).json()["path"] == "named.csv"
    assert (await upload(site.add("/d/plain.txt", "plain"))).json()["path"] == "plain.txt"
    assert (await project.get("/v1/files/plain.txt")).text == "plain"
    assert "404" in (await upload(site.url("/missing"))).json()["message"]
    with Site(address="127.0.0.2") as closed:
        redirect = site.add("/away", Reply(status=302, headers={"Location": closed.url(host="127.0.0.2")}))
        assert (await upload(redirect)).json()["code"] == "address_blocked"
        assert closed.requests == []


async def test_a_bad_upload_is_explained_and_stores_nothing(project):
    file = ("file", ("a.txt", b"x"))
    for request, status, words in [
        ({"files": [file, ("path", text("../a"))]}, 400, "inside the file store"),
        ({"files": [("path", text("a"))]}, 400, "file is required"),
        ({"files": [file, file]}, 400, "given twice"),
        ({"files": [file, ("name", text("a"))]}, 400, "not name"),
        ({"files": {"file": text("absent.txt")}}, 404, "no file absent.txt"),
        ({"files": {"file": text(DATA)}}, 400, "no filename"),
        ({"json": {"file": "a"}}, 400, "multipart/form-data"),
        ({"content": b"--b--\r\n", "headers": BOUNDARY}, 400, "file is required"),
        ({"content": FILE_HEAD + b"half", "headers": BOUNDARY}, 400, "closing boundary"),
        ({"content": b"nonsense", "headers": BOUNDARY}, 400, "multipart body"),
    ]:
        answer = await project.post("/v1/files", **request)
        assert (answer.status_code, answer.headers["x-should-retry"]) == (status, "false"), answer.text
        assert words in answer.json()["message"]
    assert (await project.get("/v1/files")).json() == {"data": []}


async def test_a_file_past_the_limit_is_refused_however_it_comes(small_server, site):
    async def undeclared():
        yield FILE_HEAD
        for _ in range(3):
            yield DATA
        yield b"\r\n--b--\r\n"

    async with small_server.http() as http:
        assert (await http.post("/v1/files", files={"file": ("full", bytes(MB))})).json()["size"] == MB
        for request in (
            {"files": {"file": ("a", bytes(MB + 1))}},
            {"files": {"file": ("a", bytes(20 * MB))}},
            {"content": undeclared(), "headers": BOUNDARY},
            {"files": {"file": text(site.add("/big", Reply(bytes(MB + 1))))}},
        ):
            answer = await http.post("/v1/files", **request)
            assert (answer.status_code, "1 MB" in answer.text) == (413, True)
        assert [file["path"] for file in (await http.get("/v1/files")).json()["data"]] == ["full"]


async def test_contents_need_write_and_other_projects_find_nothing(server, steel, session, project):
    await steel.sessions.files.upload(session.id, file=("a", b"x"))
    await steel.files.upload(file=("private", b"x"))
    base = f"/v1/sessions/{session.id}/files"
    calls = [("GET", f"{base}/a"), ("GET", f"{base}.zip"), ("POST", base), ("DELETE", base)]
    calls += [("DELETE", f"{base}/a"), ("GET", "/v1/files/private"), ("DELETE", "/v1/files/private")]
    async with server.http(await server.new_key(scopes=["read"])) as reader:
        assert (await reader.get(base)).json()["data"][0]["path"] == "/files/a"
        assert {(await reader.request(*call)).status_code for call in calls} == {403}
    assert {(await project.request(*call)).status_code for call in [*calls, ("GET", base)]} == {404}


async def test_a_damaged_file_is_reported_and_left_alone(server, project):
    before = set(server.data_dir.glob("blobs/files/*/*"))
    await project.post("/v1/files", files={"file": ("a", b"contents")})
    (blob,) = set(server.data_dir.glob("blobs/files/*/*")) - before
    whole = blob.read_bytes()
    blob.write_bytes(whole[:-1])
    assert (await project.get("/v1/files/a")).json()["code"] == "data_damaged"
    blob.write_bytes(whole)
    assert (await project.get("/v1/files/a")).content == b"contents"


@pytest.mark.parametrize("which", ["server", "small_server"])
@pytest.mark.full
async def test_uploads_and_downloads_work_in_a_file_input(
    which, server, small_server, connect, site, tmp_path
):
    async with {"server": server, "small_server": small_server}[which].steel() as steel:
        session = await steel.sessions.create()
        page = await connect(session.websocket_url)
        uploaded = await steel.sessions.files.upload(session.id, file=("a", DATA), path="d/my cv.pdf")
        await open_form(page, site)
        await choose(page, uploaded.path)
        sent = await submit(page, site)
        assert DATA in sent and b'filename="my cv.pdf"' in sent

        await click_link(page, attachment(site, "got.csv", b"downloaded"))
        await listed(steel, session, "/files/got.csv")
        await open_form(page, site)
        await choose(page, "/files/got.csv")
        assert b"downloaded" in await submit(page, site)

        local = tmp_path / "local.txt"
        local.write_bytes(b"from the client")
        await open_form(page, site)
        await page.set_input_files("input", local)
        assert b"from the client" in await submit(page, site)

        await steel.sessions.files.delete(uploaded.path, session_id=session.id)
        await open_form(page, site)
        for path in (uploaded.path, "/files/absent", str(local), "/got.csv"):
            with pytest.raises(Exception, match="not one of this session's files"):
                await choose(page, path)
        await steel.sessions.release(session.id)


async def test_racing_uploads_leave_the_browser_with_the_stored_one(steel, session, connect, site):
    uploads = (steel.sessions.files.upload(session.id, file=("a", b"version %d" % n)) for n in range(6))
    await asyncio.gather(*uploads)
    page = await connect(session.websocket_url)
    await open_form(page, site)
    await choose(page, "/files/a")
    assert await contents(steel, session, "a") in await submit(page, site)


@pytest.mark.full
async def test_downloads_keep_their_names_and_stay_in_their_session(steel, session, connect, site):
    other = await steel.sessions.create()
    page, other_page = await connect(session.websocket_url), await connect(other.websocket_url)
    for body, path in ((DATA, "/files/May report.csv"), (b"second", "/files/May report (1).csv")):
        async with page.expect_download() as started:
            await click_link(page, attachment(site, "May report.csv", body))
        assert await (await started.value).failure() is None
        await listed(steel, session, path)
        assert await contents(steel, session, path) == body

    assert await paths(steel, other) == []
    with pytest.raises(steel_sdk.NotFoundError):
        await contents(steel, other, "/files/May report.csv")
    await open_form(other_page, site)
    with pytest.raises(Exception, match="not one of this session's files"):
        await choose(other_page, "/files/May report.csv")


@pytest.mark.parametrize("kind", ["headless", "shell"])
@pytest.mark.full
async def test_downloads_go_on_whatever_clients_do(kind, steel, playwright, connect, site, tmp_path):
    session = await steel.sessions.create(extra_body={"tabyard": {"kind": kind}})
    page = await connect(session.websocket_url)
    await (await playwright.chromium.connect_over_cdp(session.websocket_url)).close()
    await click_link(page, attachment(site, "after a client left"))
    await listed(steel, session, "/files/after a client left")

    cdp = await page.context.new_cdp_session(page)
    await cdp.send("Page.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(tmp_path)})
    await click_link(page, attachment(site, "redirected"))
    await listed(steel, session, "/files/redirected")
    assert list(tmp_path.iterdir()) == []

    await cdp.detach()
    await click_link(page, attachment(site, "after a detach"))
    await listed(steel, session, "/files/after a detach")

    await click_link(await page.context.browser.new_page(), attachment(site, "in a context"))
    await listed(steel, session, "/files/in a context")

    # As Puppeteer makes a context: with no word on downloads.
    cdp = await page.context.browser.new_browser_cdp_session()
    context = await cdp.send("Target.createBrowserContext")
    await cdp.send("Target.createTarget", context | {"url": attachment(site, "in a bare context")})
    await listed(steel, session, "/files/in a bare context")


@pytest.mark.full
async def test_a_client_can_turn_downloads_off(steel, session, connect, site):
    browser = (await connect(session.websocket_url)).context.browser
    page = await browser.new_page(accept_downloads=False)
    async with page.expect_download() as started:
        await click_link(page, attachment(site, "unwanted"))
    assert await (await started.value).failure()
    await steel.sessions.release(session.id)
    assert await paths(steel, session) == []


async def test_an_oversize_download_is_cancelled(small_server, connect, site):
    # It declares more than it sends, so only a cancellation can end it.
    headers = {"Content-Disposition": "attachment", "Content-Length": 50 * MB}
    async with small_server.steel() as steel:
        session = await steel.sessions.create()
        page = await connect(session.websocket_url)
        async with page.expect_download() as started:
            await click_link(page, site.add("/big", Reply(DATA, headers=headers)))
        assert await (await started.value).failure() == "canceled"
        await steel.sessions.release(session.id)
        assert await paths(steel, session) == []


@pytest.mark.full
async def test_a_download_just_before_release_is_kept_and_outlives_a_killed_server(
    start_server, connect, site
):
    server = start_server(warm=0)
    async with server.steel() as steel:
        session = await steel.sessions.create()
        page = await connect(session.websocket_url)
        async with page.expect_download():
            await click_link(page, attachment(site, "last.bin", DATA * 10))
        await steel.sessions.release(session.id)
        assert await paths(steel, session) == ["/files/last.bin"]
    server.stop(signal.SIGKILL)
    server.start()
    async with server.steel() as steel:
        assert await contents(steel, session, "/files/last.bin") == DATA * 10
        with pytest.raises(steel_sdk.ConflictError, match="has ended"):
            await steel.sessions.files.upload(session.id, file=("late", b"x"))
        await steel.sessions.files.delete_all(session.id)
    assert list(server.data_dir.glob("blobs/files/*/*")) == []


async def test_the_files_of_a_session_that_a_crash_ended_expire_too(start_server):
    server = start_server(warm=0, file_retention_seconds=0)
    async with server.steel() as steel:
        await steel.sessions.files.upload((await steel.sessions.create()).id, file=("a", b"x"))
    server.stop(signal.SIGKILL)
    assert len(list(server.data_dir.glob("blobs/files/*/*"))) == 1
    server.start()
    await until(lambda: not list(server.data_dir.glob("blobs/files/*/*")), "the blob to be swept")

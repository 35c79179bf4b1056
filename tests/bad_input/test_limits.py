"""What is too large, too deep or without end is refused, and costs the server little memory.

The server has its default limits. `pytest -s` prints each refusal's time and memory.
"""

import asyncio
import contextlib
import gzip
import re
import struct
import sys
import tarfile
import time
from pathlib import Path

import psutil
import pytest

from tabyard.core.settings import MB
from tests.bad_input.mangling import DEPTH
from tests.support import browsers
from tests.support.server import running
from tests.support.site import Reply
from tests.support.viewer import view_socket

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="A process's peak memory is read from /proc.")

MOST_GROWTH_MB = 200
MCP = {"accept": "application/json, text/event-stream", "content-type": "application/json"}


@pytest.fixture(scope="module")
async def target(tmp_path_factory):
    with running(tmp_path_factory.mktemp("server"), warm=0) as server:
        async with server.http() as http:
            server.view_url = (await browsers.make(http))["live_url"]
            await http.post("/mcp", headers=MCP)  # Its code is loaded on first use.
        # So that a fault fails these tests, and not the machine.
        psutil.Process(server.process.pid).rlimit(psutil.RLIMIT_DATA, (1536 * MB, 1536 * MB))
        yield server


@pytest.fixture
async def http(target):
    async with target.http() as http:
        yield http


@pytest.fixture
def cheaply(target, request):
    process = Path(f"/proc/{target.process.pid}")

    def peak_mb():
        return int(re.search(r"VmHWM:\s+(\d+)", (process / "status").read_text())[1]) // 1024

    @contextlib.contextmanager
    def measuring():
        (process / "clear_refs").write_text("5")  # The peak starts again from what is in use.
        before, began = peak_mb(), time.monotonic()
        yield
        seconds, peak = time.monotonic() - began, peak_mb()
        print(f"\n{request.node.name}: {seconds * 1000:.0f} ms, {peak - before} MB more, {peak} MB in all")
        assert peak - before < MOST_GROWTH_MB

    return measuring


def many(item, count):
    return b",".join([item] * count)


def keys(count):
    return b",".join(b'"%x":0' % number for number in range(count))


def context(inside):
    return b'{"sessionContext":{%s}}' % inside


def state(inside):
    return b'{"revision":1,"state":{%s}}' % inside


def tool_call(arguments):
    call = b'{"name":"browser_session","arguments":%s}' % arguments
    return b'{"jsonrpc":"2.0","id":1,"method":"tools/call","params":%s}' % call


SESSIONS, TOOL, IMPORT = "/v1/sessions", "/api/v1/tools/browser_session", "/v1/profiles/none/import"
# Just under the values that a body may hold, or else enough to pass the cap with a complaint for each.
MOST = 790_000 if DEPTH > 1 else 250_000
BODIES = {
    "too long": (SESSIONS, lambda: b" " * 17 * MB, 413, "16 MB"),
    "deep": (SESSIONS, lambda: b"[" * 10_000, 400, "200 levels"),
    "deep without end": (SESSIONS, lambda: b"[" * 16 * MB, 413, "values"),
    "millions of objects": (
        SESSIONS,
        lambda: context(b'"cookies":[%s]' % many(b"{}", 5_000_000)),
        413,
        "values",
    ),
    "millions of strings": (SESSIONS, lambda: b"[%s]" % many(b'""', 5_000_000), 413, "values"),
    "unknown fields": (SESSIONS, lambda: b"{%s}" % keys(MOST), 413, "values"),
    "half characters": (SESSIONS, lambda: b'{"region":"%s"}' % (rb"\ud800" * 2 * MOST), 400, "surrogate"),
    "wrong actions": (TOOL, lambda: b'{"actions":[%s]}' % many(b"0", MOST), 413, "values"),
    "a context's unknown fields": (SESSIONS, lambda: context(keys(MOST)), 400, "not a field"),
    "a context's wrong items": (
        SESSIONS,
        lambda: context(b'"localStorage":{"a.test":{%s}}' % keys(MOST)),
        400,
        "string",
    ),
    "a context's wrong records": (
        SESSIONS,
        lambda: context(
            b'"indexedDB":{"a.test":[{"name":"","data":[{"name":"","records":[%s]}]}]}' % many(b"0", MOST)
        ),
        400,
        "records[0]",
    ),
    "a state's unknown fields": (IMPORT, lambda: state(keys(MOST)), 400, "not a field"),
    "a state's wrong entries": (
        IMPORT,
        lambda: state(b'"origins":[{"origin":"","localStorage":[%s]}]' % many(b"0", MOST)),
        400,
        "localStorage[0]",
    ),
    "MCP too long": ("/mcp", lambda: b" " * 17 * MB, 413, "16 MB"),
    "MCP deep": ("/mcp", lambda: tool_call(b"[" * 5000 + b"]" * 5000), 400, "Parse error"),
    "MCP wrong actions": ("/mcp", lambda: tool_call(b'{"actions":[%s]}' % many(b"0", MOST)), 413, "values"),
    "dashboard form": ("/dashboard/sign-in", lambda: b"a=b&" * 4 * MB, 413, "64 KiB"),
}


@pytest.mark.parametrize("case", BODIES)
async def test_a_body(http, cheaply, case):
    path, make, status, words = BODIES[case]
    body = make()
    with cheaply():
        answer = await http.post(path, content=body, headers=MCP)
    assert (answer.status_code, words in answer.text) == (status, True), answer.text[:300]


async def test_punctuation_inside_a_string_is_not_counted_as_values(http):
    answer = await http.post("/v1/admin/keys", json={"name": "a", "colour": '\\",[{' * 100_000 + "\\"})
    assert answer.json()["code"] == "unknown_field"


def part(name):
    return b'--b\r\nContent-Disposition: form-data; name="%s"\r\n\r\n' % name


FORMS = {
    "fields": (lambda: b"".join(part(b"%d" % n) + b"a" * 16_000 + b"\r\n" for n in range(100)), "fields"),
    "one text": (lambda: part(b"userAgent") + b"a" * 8 * MB, "16384 bytes"),
    "one header": (lambda: part(b"a" * 8 * MB), "malformed"),
    "headers": (lambda: b"--b\r\n" + b"a: b\r\n" * MB, "malformed"),
}


@pytest.mark.parametrize("case", FORMS)
async def test_a_multipart_form(http, cheaply, case):
    make, words = FORMS[case]
    body, label = make(), {"content-type": "multipart/form-data; boundary=b"}
    with cheaply():
        answer = await http.post("/v1/profiles", content=body, headers=label)
    assert (answer.status_code, words in answer.text) == (400, True), answer.text


def header(name, size=0, kind=tarfile.REGTYPE, **pax):
    info = tarfile.TarInfo(name)
    info.size, info.type, info.pax_headers = size, kind, pax
    return info.tobuf()


def gzipped(*runs):
    """Each run is some bytes and how often they repeat. gzip members may follow one another."""
    return b"".join(gzip.compress(data) * times for data, times in runs)


def zip_index(entries):
    entry = b"PK\1\2" + bytes(24) + struct.pack("<H", 1) + bytes(16) + b"a"
    return b"PK\3\4" + entry * entries + b"PK\5\6" + struct.pack("<8xIIH", len(entry) * entries, 4, 0)


FIELDS = {f"{number:x}": "" for number in range(3000)}
SHARED_FIELDS = tarfile.TarInfo.create_pax_global_header(FIELDS)
SPARSE = header("a", **{"GNU.sparse.map": ",".join(["999"] * 700)})
ARCHIVES = {
    "a file of 4 GB": lambda: gzipped((header("Default/Cookies", 4000 * MB), 1), (bytes(MB), 4000)),
    "a name of 190 MB": lambda: gzipped(
        (header("a", 190 * MB, tarfile.GNUTYPE_LONGNAME), 1), (b"a" * MB, 191)
    ),
    "a header for a header": lambda: gzipped((header("a", 0, tarfile.XHDTYPE) * 1000, 1000)),
    "fields that every file shares": lambda: gzipped((SHARED_FIELDS, 1), (header("a") * 1000, 1000)),
    "files with many fields": lambda: gzipped((header("a", **FIELDS), 10_000)),
    "a zip of 600,000 files": lambda: zip_index(600_000),
}
if DEPTH > 1:
    ARCHIVES["files with many holes"] = lambda: gzipped((SPARSE, 10_000))
    ARCHIVES["a tar of a million files"] = lambda: gzipped((header("a") * 1000, 1000))


@pytest.mark.parametrize("case", ARCHIVES)
async def test_an_archive(http, cheaply, case):
    archive = ARCHIVES[case]()
    with cheaply():
        answer = await http.post("/v1/profiles", files={"userDataDir": ("profile", archive)})
    assert (answer.status_code, "unpacks" in answer.text) == (413, True), answer.text


async def test_a_download_that_is_compressed_twice(http, site, cheaply):
    bomb = Reply(gzip.compress(gzipped((bytes(MB), 10_000))), headers={"Content-Encoding": "gzip, gzip"})
    with cheaply():
        answer = await http.post("/v1/files", files={"file": (None, site.add("/bomb", bomb))})
    assert answer.json()["code"] == "too_large"


@pytest.mark.parametrize(
    ("start", "filler"),
    [
        (b"GET /", b"a"),
        (b"GET / HTTP/1.1\r\nA: ", b"a"),
        (b"GET / HTTP/1.1\r\n", b"a: b\r\n"),
        (
            b"POST /dashboard/sign-in HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n",
            b"a: b\r\n",
        ),
    ],
    ids=["path", "one header", "headers", "trailers"],
)
async def test_a_head_without_end_and_without_a_key(target, cheaply, start, filler):
    _, writer = await asyncio.open_connection("127.0.0.1", target.settings["port"])
    with cheaply(), contextlib.closing(writer), pytest.raises(ConnectionError):
        writer.write(start)
        for _ in range(64):
            writer.write(filler * (MB // len(filler)))
            await writer.drain()


@pytest.mark.parametrize(
    "make",
    [lambda: "[" * 600_000, lambda: '{"type":"ack",' + keys(70_000).decode() + "}", lambda: " " * 3 * MB],
    ids=["deep", "unknown fields", "long"],
)
async def test_a_viewers_message(target, cheaply, make):
    async with view_socket(target.view_url) as view:
        with cheaply():
            await view.socket.send(make())
            assert (await view.error())["code"] == "invalid_request"


async def test_a_viewers_message_without_end(target, cheaply):
    async with view_socket(target.view_url) as view:
        with cheaply():
            view.socket.transport.write(b"\x81\xff" + (2**40).to_bytes(8) + bytes(4))
            assert (await view.goodbye())[0] == 1009

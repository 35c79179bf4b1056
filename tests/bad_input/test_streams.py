"""Each reader of bytes gives a value or its own refusal, however they are damaged and cut."""

import asyncio
import contextlib
import gzip
import io
import socket
import tarfile
import zipfile
from pathlib import PurePosixPath

import dns.message
import pytest
from hypothesis import strategies as st
from starlette.requests import Request
from websockets.frames import Frame, Opcode

from tabyard.api.forms import form_fields
from tabyard.cdp.frames import Boundaries
from tabyard.core.errors import TabyardError
from tabyard.core.settings import MB
from tabyard.core.spec import Proxy
from tabyard.egress.destinations import socks_destination
from tabyard.egress.placeholders import PlaceholderAddresses
from tabyard.egress.tunnels import Handshake, NoTunnel, socket_pair
from tabyard.hosts.link import ChromeLink
from tabyard.profiles.uploads import repack
from tabyard.store.sealing import Sealer, Unsealer
from tests.bad_input.mangling import blobs, fuzz, pieces
from tests.support.user_data import tarred, zipped


def client_frame(first_byte, payload):
    """Its mask is zeros, so that the cases are the same in every run."""
    plain = Frame(Opcode.TEXT, payload).serialize(mask=False)
    return bytes([first_byte, plain[1] | 0x80]) + plain[2 : len(plain) - len(payload)] + bytes(4) + payload


FRAMES = [
    client_frame(0x81, b'{"id":1}'),
    client_frame(0x01, b"x" * 130),
    client_frame(0x89, b"ping"),
    client_frame(0x80, b"y"),
    client_frame(0x81, b'{"id":2,"method":"Browser.close"}'),
    client_frame(0x88, b"\x03\xe8"),
]


class Wire(asyncio.Transport):
    def __init__(self):
        self.written, self.closed = b"", False

    def set_protocol(self, protocol):
        self.protocol = protocol

    def write(self, data):
        self.written += data

    def close(self):
        self.closed = True

    def is_closing(self):
        return self.closed

    pause_reading = resume_reading = set_write_buffer_limits = get_write_buffer_size = lambda *_: 0


async def relayed(reads):
    chrome, client = Wire(), Wire()
    serving = asyncio.create_task(ChromeLink(chrome, None, ping_seconds=60, on_close=id).serve(client))
    await asyncio.sleep(0)
    for data in reads:
        client.protocol.data_received(data)
    outcome = client.written, client.closed
    client.protocol.connection_lost(None)
    await serving
    return outcome


@fuzz(pieces(blobs(*(b"".join(FRAMES[start:]) for start in range(len(FRAMES))))))
async def test_a_cdp_client_gets_whole_frames_and_the_same_however_its_own_are_cut(reads):
    answers, closed = await relayed(reads)
    assert (answers, closed) == await relayed([b"".join(reads)])
    boundaries = Boundaries()
    boundaries.follow(answers)
    assert boundaries.between_messages


@contextlib.contextmanager
def peer_that_said(data):
    ours, theirs = socket_pair()
    with ours, theirs:
        theirs.sendall(data)
        theirs.shutdown(socket.SHUT_WR)
        yield ours


REPLIES = {
    "http": [b"HTTP/1.1 100 Go\r\n\r\nHTTP/1.1 200 OK\r\nA: b\r\n\r\nsite", b"HTTP/1.0 407 hunter2\r\n\r\n"],
    "socks5": [b"\5\2\1\0\5\0\0\1" + bytes(6), b"\5\0\5\0\0\3\1a\0\0", b"\5\0\5\0\0\4" + bytes(18)],
}


@pytest.mark.parametrize("scheme", REPLIES)
@fuzz(st.data())
async def test_a_proxys_reply_opens_a_tunnel_or_is_put_in_our_words(scheme, data):
    proxy = Proxy(scheme=scheme, host="proxy.test", port=1, username=b"me", password=b"hunter2")
    with peer_that_said(reply := data.draw(blobs(*REPLIES[scheme]))) as sock:
        try:
            assert reply.endswith(await Handshake(sock, proxy, lambda *_: None).open("a.test", 443))
        except NoTunnel as refusal:
            assert "hunter2" not in str(refusal)


@fuzz(blobs(*(b"\5\1\0\5\1\0" + to + b"\0P" for to in (b"\3\6a.test", b"\1\x7f\0\0\1", b"\4" + bytes(16)))))
async def test_a_socks_request_names_a_destination_or_is_dropped(request_bytes):
    with peer_that_said(request_bytes) as sock, contextlib.suppress(ConnectionError):
        host, port = await socks_destination(sock)
        assert host == host.lower() and port.to_bytes(2) in request_bytes


@fuzz(blobs(*(dns.message.make_query("a.test", kind, id=7).to_wire() for kind in ("A", "HTTPS"))), cases=30)
def test_a_dns_query_is_dropped_or_gets_its_own_reply(packet):
    reply = PlaceholderAddresses().answer(packet)
    assert reply is None or (reply[:2] == packet[:2] and reply[2] & 0x80)


KEY = bytes(32)
_sealer = Sealer(1, KEY, "place")
SEALED = _sealer.update(b"secret") + _sealer.finish()


@fuzz(pieces(blobs(SEALED)))
def test_sealed_data_opens_only_as_it_was_written(reads):
    unsealer = Unsealer({1: KEY}, "place")
    try:
        opened = b"".join(map(unsealer.update, reads)) + unsealer.finish()
    except TabyardError as refusal:
        assert refusal.kind.code == "data_damaged" and b"".join(reads) != SEALED
    else:
        assert (opened, b"".join(reads)) == (b"secret", SEALED)


FORM = (
    b'--b\r\nContent-Disposition: form-data; name="path"\r\n\r\nd/a\r\n'
    b"--b\r\nContent-Disposition: form-data; name=file; filename*=utf-8''a; filename=\"a%22\"\r\n\r\n"
    b"xy\r\n--b--"
)


async def fields_in(label, reads):
    messages = [{"type": "http.request", "body": data, "more_body": bool(data)} for data in [*reads, b""]]

    async def receive():
        return messages.pop(0)

    request, found = Request({"type": "http", "headers": [(b"content-type", label)]}, receive), []
    async for name, value in form_fields(request, MB):
        found.append((name, value if isinstance(value, str) else [each async for each in value.chunks]))
    return [(name, value if isinstance(value, str) else b"".join(value)) for name, value in found]


@fuzz(
    blobs(b"multipart/form-data; boundary=b") | blobs(b'multipart/form-data; boundary="b"'),
    pieces(blobs(FORM)),
)
async def test_a_form_gives_the_same_fields_however_it_is_cut(label, reads):
    try:
        fields = await fields_in(label, reads)
    except TabyardError as refusal:
        assert refusal.kind.status == 400
    else:
        assert fields == await fields_in(label, [b"".join(reads)])


PROFILE = {"Default/Preferences": b"{}", "Default/IndexedDB/é": b"a" * 40}
TAR = tarred(PROFILE | {"Default/s": {"pax_headers": {"GNU.sparse.map": "0,0", "mtime": "1.5"}}}, "w")[:5632]


def with_checksums(tar):
    """So that a damaged header is believed."""
    blocks = [bytearray(tar[at : at + 512]) for at in range(0, len(tar), 512)]
    for block in blocks:
        if block[257:262] == b"ustar":
            block[148:156] = b"%06o\0 " % (sum(block[:148] + block[156:]) + 8 * ord(" "))
    return b"".join(blocks)


ZIP = zipped({zipfile.ZipInfo(name): data for name, data in PROFILE.items()})
ARCHIVES = {
    "zip": blobs(ZIP, zipped(PROFILE)),
    "tar": blobs(TAR).map(with_checksums),
    "tar.gz": blobs(gzip.compress(TAR, mtime=0)),
}


@pytest.mark.parametrize("form", ARCHIVES)
def test_an_uploaded_profile_is_refused_or_gives_plain_files_inside_it(form):
    @fuzz(ARCHIVES[form], cases=30)
    def check(archive):
        try:
            repack(io.BytesIO(archive), target := io.BytesIO(), MB)
        except TabyardError as refusal:
            assert refusal.param == "userDataDir"
        else:
            with tarfile.open(fileobj=io.BytesIO(target.getvalue())) as tar:
                for entry in tar:
                    parts = PurePosixPath(entry.name).parts
                    assert entry.isreg() and parts[0] == "Default" and ".." not in parts

    check()

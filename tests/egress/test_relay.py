import asyncio
import contextlib
import random

import psutil
import pytest
from structlog.testing import capture_logs

from tabyard.egress import relay as relay_module
from tabyard.egress import splice
from tabyard.egress.network import ADDRESS_BLOCKED, UNREACHABLE
from tabyard.egress.refusals import reset_on_close
from tabyard.egress.relay import Relay
from tests.support.network import Listener, network, on_uvloop, refusing_port
from tests.support.waiting import until

GET = b"GET / HTTP/1.1\r\nHost: a.test\r\n\r\n"
MB = 1024 * 1024


class Client:
    """Talks to a relay as Chrome does under process isolation."""

    def __init__(self, relay, port):
        self.relay, self.port, self.writers = relay, port, []

    async def connect(self, host, port):
        reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
        self.writers.append(writer)
        writer.write(b"\5\1\0" + b"\5\1\0\3" + bytes([len(host)]) + host.encode() + port.to_bytes(2))
        assert (await reader.readexactly(12))[:4] == b"\5\0\5\0"
        return reader, writer

    async def exchange(self, host, port, request=GET):
        reader, writer = await self.connect(host, port)
        writer.write(request)
        return await reader.read()

    async def is_reset(self, host, port, request=GET):
        try:
            await self.exchange(host, port, request)
        except ConnectionResetError:
            return True
        return False


@contextlib.asynccontextmanager
async def relayed(egress=None, opened=True):
    relay = Relay(egress or network())
    client = Client(relay, int((await relay.serve_proxy()).rpartition(":")[2]))
    if opened:
        relay.open()
    faults = []
    asyncio.get_running_loop().set_exception_handler(lambda _, fault: faults.append(fault))
    try:
        yield client
    finally:
        await relay.close()
        for writer in client.writers:
            writer.close()
    assert not faults


def sockets():
    return {(each.laddr, each.raddr) for each in psutil.Process().net_connections("tcp")}


@on_uvloop
async def test_a_parked_browser_reaches_nobody(listener):
    async with relayed(opened=False) as client:
        assert await client.is_reset("a.test", listener.port)
    assert not listener.was_dialled()


@on_uvloop
async def test_bytes_pass_whole_and_a_half_closed_connection_still_gets_its_answer(listener):
    data = random.Random(1).randbytes(8 * MB)
    async with relayed() as client:
        before = sockets()
        reader, writer = await client.connect("a.test", listener.port)
        site_reader, site_writer = await listener.accept()
        writer.write(data)
        writer.write_eof()
        assert await site_reader.read() == data
        site_writer.write(data[::-1])
        site_writer.close()
        assert await reader.read() == data[::-1]
        writer.close()
        await until(lambda: sockets() <= before, "the relay's sockets to close")


@on_uvloop
async def test_a_site_that_speaks_first_and_half_closes_still_hears_the_browser(listener):
    async with relayed() as client:
        reader, writer = await client.connect("a.test", listener.port)
        site_reader, site_writer = await listener.accept()
        site_writer.write(b"hello")
        site_writer.write_eof()
        assert await reader.read() == b"hello"
        writer.write(b"bye")
        writer.close()
        assert await site_reader.read() == b"bye"
        site_writer.close()


@pytest.mark.parametrize("direction", ["download", "upload"])
@on_uvloop
async def test_a_reader_that_stalls_holds_back_the_sender(listener, direction):
    async with relayed() as client:
        browser, site = await client.connect("a.test", listener.port), await listener.accept()
        (reader, _), (_, writer) = (browser, site) if direction == "download" else (site, browser)
        sent = 0
        with pytest.raises(TimeoutError):
            while sent < 200 * MB:
                writer.write(bytes(MB))
                sent += MB
                await asyncio.wait_for(writer.drain(), 0.5)
        writer.write_eof()
        assert len(await reader.read()) == sent
        site[1].close()


@on_uvloop
async def test_a_sites_reset_does_not_pass_for_the_end_of_an_answer(listener):
    async with relayed() as client:
        reader, _ = await client.connect("a.test", listener.port)
        _, site_writer = await listener.accept()
        site_writer.write(b"part")
        assert await reader.readexactly(4) == b"part"
        reset_on_close(site_writer.get_extra_info("socket"))
        site_writer.transport.abort()
        with pytest.raises(ConnectionResetError):
            await reader.read()


@on_uvloop
async def test_a_silent_site_is_dropped_once_the_browser_has_gone(listener, monkeypatch):
    monkeypatch.setattr(splice, "ABANDONED_SECONDS", 0.05)
    async with relayed() as client:
        before = sockets()
        _, writer = await client.connect("a.test", listener.port)
        site_reader, site_writer = await listener.accept()
        writer.close()
        assert await site_reader.read() == b""
        await until(lambda: all(local[1] == listener.port for local, _ in sockets() - before))
        site_writer.close()


@on_uvloop
async def test_closing_the_relay_cuts_its_connections_and_leaves_no_socket(listener):
    before = sockets()
    async with relayed() as client:
        reader, writer = await client.connect("a.test", listener.port)
        site_reader, _ = await listener.accept()
        writer.write(b"x")
        await site_reader.readexactly(1)
        await client.relay.close()
        for end in (reader, site_reader):
            with pytest.raises(ConnectionResetError):
                await end.read()
    await until(lambda: sockets() <= before, "every socket to close")


@on_uvloop
async def test_blocked_http_gets_a_page_that_says_why_with_the_name_as_text(forbidden):
    async with relayed(network(resolve="*.test=127.0.0.2")) as client:
        upload = b"POST / HTTP/1.1\r\nContent-Length: 4000000\r\n\r\n" + bytes(4_000_000)
        answer = (await client.exchange("<b>.test", forbidden.port, upload)).decode()
        assert answer.startswith("HTTP/1.1 403 ")
        assert f"&lt;b&gt;.test:{forbidden.port} is blocked" in answer
        assert "--allow-private 127.0.0.2/32" in answer
        assert (await client.exchange("a.test", forbidden.port, b"HEAD / HTTP/1.1\r\n")).endswith(b"\r\n\r\n")
    assert not forbidden.requests


@on_uvloop
async def test_another_blocked_protocol_is_reset_and_the_reason_kept(forbidden):
    async with relayed() as client:
        assert await client.is_reset("127.0.0.2", forbidden.port, b"\x16\x03\x01\x02\x00")
        assert client.relay.failure("127.0.0.2", forbidden.port).kind is ADDRESS_BLOCKED


@on_uvloop
async def test_an_unreachable_site_is_a_reset_whose_reason_lasts_until_it_is_back():
    async with relayed() as client:
        with refusing_port() as port:
            assert await client.is_reset("a.test", port)
        assert client.relay.failure("A.test.", port).kind is UNREACHABLE
        with Listener(port=port):
            await client.connect("a.test", port)
            await until(lambda: client.relay.failure("a.test", port) is None)


@on_uvloop
async def test_a_page_cannot_flood_the_log(forbidden):
    async with relayed(network(resolve="*.test=127.0.0.2")) as client:
        with capture_logs() as lines:
            for n in range(60):
                await client.exchange(f"{n // 2}.test", forbidden.port)
    assert len({line["reason"] for line in lines}) == len(lines) == relay_module.LOG_LINES_A_MINUTE


@on_uvloop
async def test_a_browser_at_its_connection_limit_is_refused_until_one_ends(listener):
    egress = network()
    egress.connections_per_browser = 1
    async with relayed(egress) as client:
        before = sockets()
        _, writer = await client.connect("a.test", listener.port)
        _, site_writer = await listener.accept()
        assert await client.is_reset("a.test", listener.port)
        assert "--session-connections" in client.relay.failure("a.test", listener.port).message
        writer.close()
        site_writer.close()
        await until(lambda: sockets() <= before)
        await client.connect("a.test", listener.port)
        await until(listener.was_dialled)


@on_uvloop
async def test_one_browser_cannot_borrow_anothers_relay():
    egress = network()
    async with relayed(egress) as first, relayed(egress) as second:
        assert b"belongs to a browser" in await first.exchange("127.0.0.1", second.port)


@on_uvloop
async def test_what_is_not_socks_is_reset():
    async with relayed() as client:
        reader, writer = await asyncio.open_connection("127.0.0.1", client.port)
        writer.write(GET)
        with pytest.raises(ConnectionResetError):
            await reader.read()

import asyncio
import socket
import threading

import pytest

from tabyard.core.errors import TabyardError
from tabyard.egress import network as network_module
from tabyard.egress import resolver
from tabyard.egress.network import ADDRESS_BLOCKED, UNREACHABLE
from tests.support.network import Listener, network, refusing_port


async def refusal(attempt, kind):
    with pytest.raises(TabyardError) as raised:
        await attempt
    assert raised.value.kind is kind
    return raised.value.message


@pytest.fixture
def silent_port():
    """127.0.0.3 drops connections to this port unanswered, because its queue is full."""
    with socket.create_server(("127.0.0.3", 0), backlog=0) as full, socket.socket() as filler:
        filler.connect(full.getsockname())
        yield full.getsockname()[1]


@pytest.mark.parametrize(
    "host", ["a.test", "A.b.TEST.", "localhost", "app.localhost", "0x7f.1", "::ffff:7f00:1"]
)
async def test_an_allowed_address_is_dialled_under_any_name(listener, host):
    with await network().dial(host, listener.port) as sock:
        assert sock.getpeername() == ("127.0.0.1", listener.port)
        assert sock.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)


async def test_loopback_is_closed_by_default(listener):
    message = await refusal(network(allow="").dial("localhost", listener.port), ADDRESS_BLOCKED)
    assert message == (
        f"localhost:{listener.port} is blocked: 127.0.0.1 is a loopback address."
        " The server's operator can open it with --allow-private 127.0.0.1/32."
    )
    assert not listener.was_dialled()


async def test_the_most_specific_resolve_entry_wins(system_dns):
    names = resolver.Resolver(["*.test=127.0.0.1", "*.b.test=127.0.0.2", "A.b.test=127.0.0.3"])
    expected = {"b.test": ["127.0.0.1"], "x.y.b.test": ["127.0.0.2"], "a.b.test": ["127.0.0.3"], "attest": []}
    assert {name: list(map(str, await names.resolve(name))) for name in expected} == expected


async def test_a_name_with_mixed_addresses_reaches_only_the_open_one(system_dns):
    system_dns["mixed.example"] = ["127.0.0.2", "127.0.0.1"]
    with Listener("127.0.0.2") as closed, Listener(port=closed.port) as opened:
        (await network().dial("mixed.example", closed.port)).close()
        assert (closed.was_dialled(), opened.was_dialled()) == (False, True)


async def test_a_name_whose_answer_changes_is_judged_again(system_dns, monkeypatch):
    monkeypatch.setattr(resolver, "CACHE_SECONDS", 0)
    system_dns["moving.example"] = iter([["127.0.0.1"], ["127.0.0.2"]]).__next__
    egress = network()
    with Listener("127.0.0.2") as closed, Listener(port=closed.port):
        (await egress.dial("moving.example", closed.port)).close()
        await refusal(egress.dial("moving.example", closed.port), ADDRESS_BLOCKED)
        assert not closed.was_dialled()


async def test_addresses_that_refuse_or_stay_silent_give_way_to_the_next(system_dns, silent_port):
    system_dns["several.example"] = ["127.0.0.4", "127.0.0.3", "127.0.0.1"]
    with socket.socket() as refusing, Listener(port=silent_port):
        refusing.bind(("127.0.0.4", silent_port))
        with await network(allow="127.0.0.0/8").dial("several.example", silent_port) as sock:
            assert sock.getpeername()[0] == "127.0.0.1"


async def test_each_way_of_being_unreachable_is_named(system_dns, silent_port, monkeypatch):
    monkeypatch.setattr(network_module, "CONNECT_SECONDS", 0.5)
    egress = network(allow="127.0.0.0/8")
    with refusing_port() as port:
        assert "connection refused" in await refusal(egress.dial("a.test", port), UNREACHABLE)
    assert "did not answer" in await refusal(egress.dial("127.0.0.3", silent_port), UNREACHABLE)
    assert "does not resolve" in await refusal(egress.dial("missing.example", 80), UNREACHABLE)
    assert "65535" in await refusal(egress.permitted("a.test", 70000), UNREACHABLE)


async def test_a_closed_port_is_refused_without_a_dial(mining_pool):
    assert "always closed" in await refusal(network().dial("a.test", mining_pool.port), ADDRESS_BLOCKED)
    assert not mining_pool.was_dialled()


async def test_a_browsers_port_is_closed_only_while_it_is_held(listener):
    egress = network(allow="127.0.0.0/8")
    with egress.closing_port(listener.port):
        for host in ["a.test", "127.1", "::ffff:127.0.0.1"]:
            assert "belongs to a browser" in await refusal(egress.dial(host, listener.port), ADDRESS_BLOCKED)
    await egress.permitted("a.test", listener.port)
    assert not listener.was_dialled()


async def test_connections_to_one_name_share_a_lookup(system_dns):
    asked = []
    system_dns["busy.example"] = lambda: asked.append(1) or ["127.0.0.1"]
    egress = network()
    await asyncio.gather(*(egress.permitted("busy.example", 80) for _ in range(6)))
    await egress.permitted("busy.example", 443)
    assert len(asked) == 1


async def test_slow_names_hold_up_neither_other_names_nor_other_threads(system_dns):
    answer = threading.Event()
    slow = [f"slow{n}.example" for n in range(48)]
    system_dns.update(dict.fromkeys(slow, lambda: answer.wait(60) and ["127.0.0.1"]))
    system_dns["quick.example"] = ["127.0.0.1"]
    egress = network()
    waiting = [asyncio.create_task(egress.permitted(name, 80)) for name in slow]
    try:
        await asyncio.create_task(egress.permitted("quick.example", 80))
        await asyncio.to_thread(int)
        assert not any(task.done() for task in waiting)
    finally:
        answer.set()
    await asyncio.gather(*waiting)

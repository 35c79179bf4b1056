import asyncio
from ipaddress import IPv4Address, IPv6Address, ip_address

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tabyard.core.errors import TabyardError
from tabyard.core.spec import Proxy, Rules
from tabyard.core.traffic import Route
from tabyard.egress.policy import address_refusal
from tabyard.egress.proxies import parse_proxy
from tabyard.egress.rules import RuleSet, parse_rule
from tabyard.egress.session_network import SessionNetwork
from tests.support.network import network

PROXY = Proxy(scheme="http", host="127.0.0.1", port=1)


@pytest.mark.parametrize(
    ("written", "read"),
    [
        (" Example.COM. ", "example.com"),
        ("*.bücher.example:443", "*.xn--bcher-kva.example:443"),
        ("*:80", "*:80"),
        ("10.1.2.3/8", "10.0.0.0/8"),
        ("0x7f.1:8080", "127.0.0.1/32:8080"),
        ("2001:db8::1", "2001:db8::1/128"),
        ("[2001:db8::1]:443", "[2001:db8::1/128]:443"),
        ("2001:db8::/32:443", "[2001:db8::/32]:443"),
        ("::ffff:10.0.0.0/104", "10.0.0.0/8"),
    ],
)
def test_a_rule_has_one_spelling(written, read):
    assert str(parse_rule(written)) == read == str(parse_rule(read))


@pytest.mark.parametrize(
    "text",
    [
        "",
        "https://a.test",
        "a.test/x",
        "a.*.test",
        "*a.test",
        "a.test:0",
        "a.test:70000",
        "a b",
        "1.2.3.4/40",
    ],
)
def test_a_malformed_rule_is_refused(text):
    with pytest.raises(ValueError, match=r"host name|port"):
        parse_rule(text)


def test_deny_wins_and_allow_closes_the_rest():
    rules = RuleSet(Rules(allow=("*.a.test", "b.test:443", "8.8.0.0/16"), deny=("x.a.test", "8.8.4.4")))

    def verdict(host, port=80, address=None):
        closed = rules.judge(host, port, address and ip_address(address))
        return (closed.rule or "unlisted") if closed else "open"

    assert [verdict(host) for host in ("www.a.test", "a.test", "evila.test", "x.a.test", "b.test")] == [
        "open",
        "unlisted",
        "unlisted",
        "x.a.test",
        "unlisted",
    ]
    assert (verdict("b.test", 443), verdict("dns.example", 53, "8.8.8.8")) == ("open", "open")
    assert verdict("www.a.test", 80, "8.8.4.4") == verdict("n", 80, "64:ff9b::808:404") == "8.8.4.4/32"


async def refused(session_network, host):
    try:
        await session_network.check(host, 80)
    except TabyardError as error:
        return error.kind.code
    return None


def spellings(address):
    if isinstance(address, IPv6Address):
        return [str(address), address.exploded.upper(), f"[{address}]"]
    a, b, c, d = address.packed
    numeric = [str(int(address)), hex(int(address)), f"0{a:o}.{b}.0x{c:x}.{d}", f"{a}.{b}.{c * 256 + d}"]
    return [
        str(address),
        f"{address}.",
        f"::ffff:{address}",
        f"[::ffff:{a * 256 + b:x}:{c * 256 + d:x}]",
        *numeric,
    ]


_NEAR_CLOSED = (
    "10.0.0.0/7",
    "126.0.0.0/7",
    "169.254.0.0/15",
    "172.0.0.0/10",
    "fc00::/6",
    "::ffff:0:0/96",
    "2000::/4",
)
ADDRESSES = st.one_of(st.ip_addresses(), *(st.ip_addresses(network=each) for each in _NEAR_CLOSED)).map(
    lambda address: getattr(address, "ipv4_mapped", None) or address
)


@given(ADDRESSES, st.booleans())
async def test_no_spelling_rule_or_proxy_opens_a_closed_address(address, proxied):
    """`check` judges without connecting, so nothing is sent."""
    egress, proxy = network(allow=""), PROXY if proxied else None
    allowing = SessionNetwork(egress, Route(proxy=proxy, rules={"session": Rules(allow=("*", str(address)))}))
    denying = SessionNetwork(egress, Route(proxy=proxy, rules={"session": Rules(deny=(str(address),))}))
    closed = "address_blocked" if address_refusal(address, []) else None
    for host in spellings(address):
        assert await refused(allowing, host) == closed
        assert await refused(denying, host) == (closed or "host_blocked")


async def test_a_name_that_changes_its_address_is_judged_each_time(system_dns, monkeypatch):
    monkeypatch.setattr("tabyard.egress.resolver.CACHE_SECONDS", 0)
    session_network = SessionNetwork(network(allow=""), Route(rules={"project": Rules(deny=("8.8.4.0/24",))}))

    @given(st.lists(st.ip_addresses(network="8.8.4.0/23") | ADDRESSES, min_size=2, max_size=4))
    def draw(addresses):
        drawn.extend(addresses)

    drawn = []
    draw()
    for address in drawn:
        system_dns["moving.example"] = [str(address)]
        denied = isinstance(address, IPv4Address) and str(address).startswith("8.8.4.")
        expected = "address_blocked" if address_refusal(address, []) else "host_blocked" if denied else None
        assert await refused(session_network, "moving.example") == expected


async def test_a_closed_name_is_never_looked_up(system_dns):
    asked = []
    system_dns["secret.example"] = lambda: asked.append(1) or ["8.8.8.8"]
    assert await refused(
        SessionNetwork(network(), Route(rules={"session": Rules(allow=("a.test",))})), "secret.example"
    )
    assert not await refused(SessionNetwork(network(), Route(proxy=PROXY)), "secret.example")
    assert not asked


def test_credentials_are_decoded_once():
    proxy = parse_proxy(" HTTP://us%40er:p%2541%3A@ä@Proxy.Example/ ", "proxyUrl")
    assert (proxy.username, proxy.password.decode(), proxy.address) == (
        b"us@er",
        "p%41:@ä",
        "http://proxy.example:80",
    )
    assert "p%41" not in repr(proxy)
    assert parse_proxy("socks5h://[::1]", "proxyUrl").address == "socks5://[::1]:1080"


@pytest.mark.parametrize(
    "url",
    [
        "me:hunter2@proxy.test:80",
        "socks4://me:hunter2@proxy.test",
        "http://me:hunter2/x@proxy.test",
        "http://me:hunter2#@proxy.test",
        "http://me:hunter2%zz@proxy.test",
        "http://me:hunter2",
        "http://me:hunter2@proxy.test:99999",
        "http://me:hunter2@",
        "http://me:hunter2@[::1",
        "http://m%3Ae:hunter2@proxy.test",
        "http://me:hunter2\r\nX: y@proxy.test",
        f"socks5://me:{'hunter2' * 40}@proxy.test",
    ],
)
def test_a_malformed_proxy_is_refused_without_being_repeated(url):
    with pytest.raises(TabyardError) as refusal:
        parse_proxy(url, "proxy.url")
    assert (refusal.value.kind.code, refusal.value.param) == ("invalid_proxy", "proxy.url")
    assert "hunter2" not in refusal.value.message


async def test_an_empty_password_is_sent_and_a_site_may_speak_first(listener):
    """Squid turns away an empty password, so the test plays the proxy."""
    proxy = parse_proxy(f"http://token:@127.0.0.1:{listener.port}", "proxyUrl")
    session_network = SessionNetwork(network(), Route(proxy=proxy))
    dialling = asyncio.create_task(session_network.dial("a.test", 21))
    reader, writer = await listener.accept()
    assert b"Proxy-Authorization: Basic dG9rZW46\r\n" in await reader.readuntil(b"\r\n\r\n")
    writer.write(b"HTTP/1.0 200 OK\r\n\r\n220 ready")
    with await dialling as site:
        assert await asyncio.get_running_loop().sock_recv(site, 99) == b"220 ready"
    await session_network.close()
    writer.close()

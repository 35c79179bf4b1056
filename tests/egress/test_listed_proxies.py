"""A proxy may be given as its seller lists it."""

import pytest

from tabyard.egress.proxies import parse_proxy


@pytest.mark.parametrize(
    ("given", "parts"),
    [
        (" gate.example:8000:ann-us:p@ss:/%#\r\n", ("http", "gate.example", 8000, b"ann-us", b"p@ss:/%#")),
        ("socks5://[2001:db8::1]:1080:ann:pw", ("socks5", "2001:db8::1", 1080, b"ann", b"pw")),
        ("http://ann:12:34:56@gate.example:81", ("http", "gate.example", 81, b"ann", b"12:34:56")),
    ],
)
def test_host_port_user_and_password(given, parts):
    proxy = parse_proxy(given, "proxyUrl")
    assert (proxy.scheme, proxy.host, proxy.port, proxy.username, proxy.password) == parts

import pytest

from tabyard.core.context import Cookie, SessionContext
from tabyard.core.origins import origin_of
from tabyard.profiles.scope import within


@pytest.mark.parametrize(
    ("domain", "origin", "kept"),
    [
        ("shop.example", "https://shop.example:8443", True),
        (".shop.example", "http://shop.example", True),
        (".shop.example", "https://www.shop.example", True),
        ("shop.example", "https://www.shop.example", False),
        (".www.shop.example", "https://shop.example", False),
        (".shop.example", "https://workshop.example", False),
        ("127.0.0.1", "http://127.0.0.1:8000", True),
        (".0.0.1", "http://127.0.0.1", False),
        ("[::1]", "http://[::1]:8000", True),
    ],
)
def test_cookies_follow_domain_rules_and_not_ports(domain, origin, kept):
    state = SessionContext(cookies=[Cookie(name="a", value="1", domain=domain)])
    assert bool(within(state, [origin]).cookies) is kept


def test_storage_belongs_to_one_exact_origin():
    origins = ["https://shop.example", "http://shop.example", "https://shop.example:8443"]
    state = SessionContext(local_storage={origin: {"a": "1"} for origin in origins})
    assert list(within(state, origins[:1]).local_storage) == origins[:1]


@pytest.mark.parametrize(
    ("site", "origin"),
    [
        ("HTTPS://Shop.Example:443/cart", "https://shop.example"),
        ("https://bücher.example", "https://xn--bcher-kva.example"),
        ("http://[0:0:0:0:0:0:0:1]:8000/", "http://[::1]:8000"),
    ],
)
def test_an_origin_is_spelled_as_chrome_spells_it(site, origin):
    assert origin_of(site) == origin

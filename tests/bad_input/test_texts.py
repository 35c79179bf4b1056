"""Each reader of a short text gives a value, or refuses in its own words."""

import base64
import contextlib
import re
from decimal import Decimal

import pytest
from pydantic import TypeAdapter, ValidationError

from tabyard.api.paths import plain_path
from tabyard.cli.output import Mistake
from tabyard.cli.remote import dimensions
from tabyard.core.context import origins_of
from tabyard.core.errors import SetupError, TabyardError
from tabyard.core.origins import exact_origin, origin_of
from tabyard.core.paths import clean_path, safe_name
from tabyard.credentials.totp import checked_totp_secret
from tabyard.egress.policy import literal
from tabyard.egress.proxies import parse_proxy
from tabyard.egress.resolver import canonical
from tabyard.egress.rules import host_name, parse_rule
from tabyard.page.keys import parse_chord
from tabyard.page.logins.vault import one_time_code
from tabyard.page.navigation import web_address
from tabyard.sessions.requests import checked_name
from tabyard.store.keyring import parse_key
from tabyard.tools.redaction import Redactor
from tabyard.tools.requests import Redaction
from tabyard.tools.scrape import highlights
from tabyard.usage.meters import Meter, check_amount, cost, money, written
from tests.bad_input.mangling import fuzz, texts

HOSTS = ["a.test", "Bücher.test.", "127.0.0.1", "0x7f.1", "[::1]", "[::ffff:7f00:1]", "[fe80::1%25lo]"]
ORIGINS = [
    f"{scheme}://{host}{port}" for scheme, port in (("http", ""), ("https", ":8443")) for host in HOSTS
]
RULES = [
    *HOSTS,
    "*",
    "*.a.test:443",
    "10.0.0.0/8:80",
    "[fc00::]/7:80",
    "::ffff:10.0.0.0/104",
    "[::1]:80",
    "１.1",
]
SECRET = "hunter2"
TOTP = "JBSWY3DPEHPK3PXP"

# Each gives the one spelling of its text, and has samples and the words that it refuses in.
SPELLERS = {
    "rule": (lambda text: str(parse_rule(text)), RULES, "give a host name|a port is a number"),
    "host name": (host_name, HOSTS, "give a host name"),
    "site": (origin_of, [f"{each}/login" for each in ORIGINS], "give an http or https URL"),
    "origin": (exact_origin, ORIGINS, "give an exact http or https origin"),
    "storage key": (lambda text: origins_of(text)[0], HOSTS + ORIGINS, ".* is neither an http or https"),
    "address": (web_address, [*HOSTS, *ORIGINS, "about:blank", "//me:pw@a.test:1/?a#b"], "url "),
    "path": (clean_path, ["/files/d/é.txt", "files/files/a", "./a//b", "C/a"], "path "),
    "file name": (lambda text: clean_path(safe_name(text, "upload")), ["C:\\a\\b.tar.gz", "é.txt"], None),
    "browser name": (checked_name, ["shop.1", "profiles1"], "name "),
}


@pytest.mark.parametrize("name", SPELLERS)
def test_what_has_been_read_reads_the_same_again(name):
    read, samples, words = SPELLERS[name]

    @fuzz(texts(*samples))
    def check(text):
        try:
            spelled = read(text)
        except (TabyardError, ValueError) as refusal:
            assert words and re.match(words, str(refusal), re.DOTALL)
        else:
            assert read(spelled) == spelled

    check()


@fuzz(texts(*HOSTS))
def test_the_one_spelling_of_a_host_is_the_same_address(host):
    assert literal(host) in (None, literal(canonical(host)))


@fuzz(texts(*(f"{scheme}://me%40:{SECRET}@{host}:1080" for scheme in ("http", "socks5h") for host in HOSTS)))
def test_a_proxy_is_read_or_refused_without_its_password(url):
    try:
        proxy = parse_proxy(url, "proxyUrl")
    except TabyardError as refusal:
        assert (refusal.kind.code, SECRET in refusal.message) == ("invalid_proxy", False)
    else:
        assert parse_proxy(proxy.address, "proxyUrl").address == proxy.address


@fuzz(texts("Control+Shift+A", "ctrl++", "Page_Down", "+", "cmd + é"))
def test_a_chord_presses_its_modifiers_first(chord):
    try:
        held = [bool(key.modifier) for key in parse_chord([chord])]
    except TabyardError as refusal:
        assert refusal.param == "keys"
    else:
        assert held and held == sorted(held, reverse=True)


@pytest.mark.filterwarnings("ignore:.*secret")
@fuzz(texts(TOTP, "jbsw y3dp ehpk 3pxp", f"otpauth://totp/a:me?secret={TOTP}&digits=6"))
def test_a_setup_key_that_is_taken_makes_codes(text):
    try:
        secret = checked_totp_secret(text)
    except TabyardError as refusal:
        assert TOTP not in refusal.message
    else:
        assert not text or re.fullmatch(r"\d{6,8}", one_time_code(secret))


@fuzz(texts("0.10", "1e3", "1000000000000", "0.000000001", "-0", "0e-999999", "1e-999999999", "NaN"))
def test_an_amount_that_is_taken_is_stored_and_charged_exactly(text):
    try:
        amount = TypeAdapter(Decimal).validate_python(text)
        check_amount(amount, "amount")
    except (ValidationError, TabyardError) as refusal:
        assert isinstance(refusal, ValidationError) or refusal.param == "amount"
    else:
        assert re.fullmatch(r"\d{1,13}(\.\d{1,9})?", written(amount))
        assert money(cost(Meter.CREDITS, 1, written(amount))) == amount


@fuzz(texts("1280x800", "1280 × 800"))
def test_a_size_is_two_numbers(text):
    with contextlib.suppress(Mistake):
        assert list(dimensions(text).values()) == list(map(int, re.findall("[0-9]+", text)))


@fuzz(texts(base64.b64encode(bytes(range(224, 256))).decode()))
def test_a_master_key_is_32_bytes(text):
    with contextlib.suppress(SetupError):
        assert len(bytes(parse_key(text.encode(errors="replace"), "The key"))) == 32


@fuzz(texts("/v1/sessions/", "/pre/v1/files/a%2F", "//v1"), texts("/pre", "/v1/"))
def test_a_requests_path_keeps_one_opening_slash(path, prefix):
    assert re.match("/(?!/)", plain_path(path, prefix, {"v1", ""}))


PERSONAL = "Card 4111 1111 1111 1111, DE89 3704 0044 0532 0130 00, +49 30 1234567, token: abcdefgh, me@a.test"


@fuzz(texts(PERSONAL, "-----BEGIN PRIVATE KEY-----\nAAAA\n-----END PRIVATE KEY-----"))
def test_no_text_hides_an_address_that_follows_it_from_redaction(text):
    assert Redactor(Redaction()).text(f"{text}\n-\nada@example.com").endswith("\n<EMAIL>")


@fuzz(texts("# Tea\nA pot. Two [pots](a)!\n```\npot\n```\n| pot |\n茶。"), texts("pot", "茶"))
def test_a_highlight_is_where_it_says(markdown, query):
    for found in highlights(markdown, query, 5):
        assert markdown[found["offset"] :][: found["length"]] == found["text"]

"""An otpauth link works as it is pasted, and gives the codes of RFC 6238's appendix."""

import base64
from unittest import mock

import pytest

from tabyard.core.errors import TabyardError
from tabyard.credentials.totp import checked_totp_secret
from tabyard.page.logins.vault import one_time_code
from tests.support.credentials import store


def key(length):
    return base64.b32encode((b"1234567890" * 7)[:length]).decode()


@pytest.mark.parametrize(
    ("pasted", "code"),
    [
        (f" otpauth://totp/Shop:clerk?secret={key(20)}\n", "287082"),
        (f"otpauth://totp/Shop #2:clerk?secret={key(20)}", "287082"),
        (f'"OTPAUTH://TOTP/Who?:me?issuer=A#1&amp;Secret={key(20).lower()}&amp;digits=8"', "94287082"),
        (f"otpauth://totp/a?secret={key(32).replace('=', '%3D')}&algorithm=sha256&digits=8", "46119246"),
        (f"otpauth://totp/a?algorithm=SHA-512&digits=8&secret={key(64)[:50]}\n{key(64)[50:]}", "90693936"),
        (f"otpauth://totp/a?secret={key(20)}&period=60", "755224"),
    ],
)
def test_a_link_gives_its_own_kind_of_code(pasted, code):
    with mock.patch("time.time", return_value=59):
        assert one_time_code(checked_totp_secret(pasted)) == code


@pytest.mark.parametrize(
    ("pasted", "words"),
    [
        (f"otpauth://hotp/a?secret={key(20)}&counter=1", "change with the time"),
        (f"otpauth://totp/a?secret={key(20)}&encoder=steam", "codes of digits"),
        (f"otpauth://totp/a?secret={key(20)}&algorithm=MD5", "algorithm"),
        (f"otpauth://totp/a?secret={key(20)}&period=0", "period"),
        (f"otpauth-migration://offline?data={key(20)}", "export"),
        ("otpauth://totp/a?issuer=Shop", "setup key"),
    ],
)
def test_a_link_that_would_give_wrong_codes_is_refused(pasted, words):
    with pytest.raises(TabyardError, match=words) as refusal:
        checked_totp_secret(pasted)
    assert key(20) not in refusal.value.message


async def test_the_api_stores_a_link_as_it_is_pasted(http):
    for number, link in enumerate((" otpauth://totp/Shop:clerk?", "otpauth://totp/Shop #2:clerk?digits=8&")):
        made = await store(http, f"https://s{number}.example", totpSecret=f"{link}secret={key(20)}")
        assert (await http.get(f"/v1/credentials/{made}")).json()["hasTotp"]

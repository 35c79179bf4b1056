"""An import takes a cookie just when Chrome does, so that no imported profile fails its start."""

import pytest

from tabyard.core.context import Cookie
from tabyard.core.errors import TabyardError
from tabyard.page.context.cookies import write_cookies
from tabyard.profiles.storage_state import LoginFile
from tests.page.conftest import followed_chrome
from tests.support.profiles import cookie

SCOPE = ["https://shop.example", "https://shop.co.uk", "http://127.0.0.1", "http://[::1]", "http://localhost"]
VARIANTS = [
    {},
    *(
        {"value": value}
        for value in ("", "a b", " a", "a;b", "a\tb", "a\nb", "a\x7f", "é😀", "a\xa0", '"a"', "a=b")
    ),
    *({"value": "x" * length} for length in (4093, 4094)),
    *({"name": name} for name in ("a b", "a=b", "a;", "a ", "é")),
    *({"name": "", "value": value} for value in ("", "a", "a=b", "__Host-a", "__secure-a", "__Http-a")),
    *(
        {"path": path}
        for path in ("/a/b", "a", "/a b", "/a ", "/a;b", "/é", "/a?b", "/a#b", "/a/../b", "/a%20b")
    ),
    *({"path": "/" + "x" * length} for length in (1023, 1024)),
    *(
        {"domain": domain}
        for domain in (".shop.example", "SHOP.example", ".example", ".co.uk", "..shop.example")
    ),
    *({"domain": domain} for domain in ("127.0.0.1", ".127.0.0.1", "[::1]", "localhost", ".localhost")),
    *(
        {"name": name, "secure": secure} | more
        for name in ("__Host-a", "__secure-a", "__Http-a", "__Host-Http-a")
        for secure in (False, True)
        for more in ({}, {"httpOnly": True}, {"domain": ".shop.example"}, {"path": "/a"})
    ),
    *({"sameSite": "None", "secure": secure} for secure in (False, True)),
    {"expires": 253402300799},
]


def imported(given):
    try:
        return LoginFile([given], "state").for_scope(SCOPE)[0].cookies
    except TabyardError:
        return None


async def test_import_and_chrome_agree_on_each_cookie(tmp_path):
    async with followed_chrome(tmp_path) as tabs:
        tab = await tabs.active()

        async def is_set(cookies):
            try:
                await write_cookies(tab, cookies)
            except TabyardError:
                return False
            return True

        disputed = []
        for variant in VARIANTS:
            given = cookie() | variant
            kept = imported(given)
            if await is_set(kept or [Cookie.model_validate(given)]) != bool(kept):
                disputed.append((variant, "imported" if kept else "refused"))
        for top in (
            "https://b.example",
            "https://www.shop.example",
            "https://b.example:8443",
            "http://b.example",
        ):
            for crossed in (False, True):
                variant = {"secure": True, "partitionKey": top, "_crHasCrossSiteAncestor": crossed}
                if (kept := imported(cookie() | variant)) and not await is_set(kept):
                    disputed.append((variant, "imported"))
    assert disputed == []


@pytest.mark.parametrize(
    "fault",
    [
        {"sameSite": "sometimes"},
        {"expires": "secret-value"},
        {"domain": "https://shop.example"},
        {"value": ["secret-value"]},
        {"name": "sid=secret-value"},
        {"partitionKey": "https://shop.example"},
    ],
)
def test_a_bad_cookie_is_named_without_its_value(fault):
    with pytest.raises(TabyardError, match=r"state\.cookies\[1\]: the cookie 'sid'") as refused:
        LoginFile([cookie("good"), cookie() | fault], "state").for_scope(SCOPE)
    assert "secret-value" not in refused.value.message


def test_an_expired_cookie_is_left_out_with_a_warning():
    state, warnings = LoginFile([cookie("old", expires=1.5), cookie("new")], "state").for_scope(SCOPE)
    assert [kept.name for kept in state.cookies] == ["new"]
    assert warnings == ["Expired cookies were left out: 1."]

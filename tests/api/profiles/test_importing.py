"""A login as people have it signs a browser in, through an import and through sessionContext."""

import time

import pytest

from tests.support.profiles import add_login, cookie, site_profile, visit
from tests.support.sessions import create
from tests.support.stores import with_database

pytestmark = pytest.mark.light
TOMORROW = int(time.time()) + 86400
FOREIGN = cookie("counter", domain=".stats.test", secure=False, sameSite="None")
EXTENSIONS = {"expirationDate": TOMORROW + 0.5, "hostOnly": False, "session": False, "storeId": None}


async def test_each_form_is_imported_and_the_last_signs_in(http, site):
    profile = await site_profile(http, site.origin("a.test"))
    extension = {
        "name": "sid",
        "value": "1",
        "domain": ".a.test",
        "secure": True,
        "sameSite": "no_restriction",
    }
    for state, warnings in (
        ({"cookies": [cookie(domain="a.test"), FOREIGN], "origins": []}, 1),
        ({"cookies": [extension | EXTENSIONS]}, 0),
        ([{"name": "sid", "value": "1", "domain": "a.test", "expiry": TOMORROW}], 0),
        (f"# Netscape HTTP Cookie File\n#HttpOnly_.a.test\tTRUE\t/\tFALSE\t{TOMORROW}\tsid\tann\n", 0),
    ):
        body = {"revision": profile["revision"], "state": state}
        profile = (await http.post(f"/v1/profiles/{profile['id']}/import", json=body)).json()
        assert (profile["cookie_count"], len(profile["warnings"])) == (1, warnings)

    more = {"cookies": [{"name": "theme", "value": "dark", "domain": "a.test"} | EXTENSIONS, FOREIGN]}
    session = await create(http, profileId=profile["id"], sessionContext=more)

    (warning,) = session["tabyard"]["warnings"]
    assert "'counter'" in warning
    url = add_login(site).url("/me", "a.test")
    seen = await visit(session["websocketUrl"], url, "[seen[0], document.cookie]")
    assert seen == ["sid=ann; theme=dark", "theme=dark"]


async def test_playwrights_state_brings_a_login_that_is_in_indexed_db(http, connect, site):
    page = await connect((await create(http))["websocketUrl"])
    await page.goto(add_login(site).url("/login?ann"))
    user = "{name: 'ann', email: undefined, photo: null, since: new Date(5), roles: [new Uint8Array([7])]}"
    await page.evaluate(with_database(f"await put('user', {user}); await put(['plain', 1], {{a: [1]}})"))
    state = await page.context.storage_state(indexed_db=True)

    session = await create(http, sessionContext=state)

    reading = with_database("""const {name, since, roles, ...rest} = await get("user");
        return [seen, name, since.getTime(), roles[0][0], Object.keys(rest), await get(["plain", 1])]""")
    seen = await visit(session["websocketUrl"], site.url("/me"), reading)
    assert seen == [["sid=ann", "ann"], "ann", 5, 7, ["email", "photo"], {"a": [1]}]
    assert session["tabyard"]["warnings"] == []

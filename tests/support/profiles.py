"""Shorthand for profiles over plain HTTP, and a site to sign in to."""

from tests.support.site import Reply
from tests.support.waiting import until
from tests.support.wire import wire


async def site_profile(http, site="https://shop.example", **fields):
    answer = await http.post("/v1/profiles", json={"name": "Shop", "site": site} | fields)
    assert answer.status_code == 201, answer.text
    return answer.json()


async def read_profile(http, profile_id):
    return (await http.get(f"/v1/profiles/{profile_id}")).raise_for_status().json()


async def import_state(http, profile, cookies=(), origins=(), **more):
    state = {"cookies": list(cookies), "origins": list(origins)} | more
    body = {"revision": profile["revision"], "state": state}
    return await http.post(f"/v1/profiles/{profile['id']}/import", json=body)


def cookie(name="sid", value="secret-value", domain="shop.example", **fields):
    return {"name": name, "value": value, "domain": domain, "path": "/", "expires": -1} | fields


def storage(origin, **items):
    return {
        "origin": origin,
        "localStorage": [{"name": name, "value": value} for name, value in items.items()],
    }


def add_login(site):
    """`/login?WHO` signs in, and `/me` shows the cookies that it was sent and what localStorage holds."""
    site.pages["/login"] = lambda request: Reply(
        f"<script>localStorage.who = '{request.query}'</script>",
        headers={"Set-Cookie": f"sid={request.query}; HttpOnly"},
    )
    site.pages["/me"] = lambda request: (
        f"<script>window.seen = ['{request.headers.get('Cookie', '')}', localStorage.who ?? '']</script>"
    )
    return site


async def visit(address, url, script="window.seen"):
    """Load a page in a session's first tab, and evaluate a script there."""
    async with wire(address) as client:
        await client.attach()
        await client.call("Page.navigate", {"url": url}, client.page)
        await until(lambda: client.evaluate("document.readyState == 'complete'"), "the page to load")
        return await client.evaluate(script)


def signed_in(who):
    return [f"sid={who}", who]


SIGNED_OUT = ["", ""]

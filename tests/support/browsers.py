"""Shorthand for /v1/browsers over plain HTTP."""

from tests.support.waiting import until


async def make(http, **options):
    """The headless shell starts fastest, so it is the kind unless a test says otherwise."""
    answer = await http.post("/v1/browsers", json={"kind": "shell"} | options)
    assert answer.status_code == 201, answer.text
    return answer.json()


def path(browser, action=""):
    return f"/v1/browsers/{browser['id']}/{action}".rstrip("/")


async def look(http, browser):
    return (await http.get(path(browser))).raise_for_status().json()


async def change(http, browser, **changes):
    return (await http.patch(path(browser), json=changes)).raise_for_status().json()


async def sleep(http, browser):
    return (await http.post(path(browser, "sleep"))).raise_for_status().json()


async def listed(http, **query):
    answer = await http.get("/v1/browsers", params=query)
    return [browser["id"] for browser in answer.raise_for_status().json()["data"]]


async def becomes(http, browser, state):
    async def reached():
        current = await look(http, browser)
        return current if current["state"] == state else None

    return await until(reached, f"the browser to be {state}")


async def stop_all(http):
    for browser_id in await listed(http):
        (await http.delete(f"/v1/browsers/{browser_id}")).raise_for_status()

import secrets

import pytest

from tabyard import ApiError, AsyncTabyard, Tabyard


@pytest.fixture
async def key(server):
    return await server.new_key(f"p-{secrets.token_hex(4)}", ("read", "write", "url", "admin"))


@pytest.fixture
def client(server, key):
    with Tabyard(key, base_url=server.url) as client:
        yield client
        for browser in list(client.browsers.list()):
            browser.stop()


def test_a_browser_sleeps_wakes_changes_and_stops(client):
    with client.browsers.create({"name": "one", "kind": "shell", "metadata": {"team": "a&b"}}) as browser:
        other = client.browsers.create({"kind": "shell"})
        assert [each["id"] for each in client.browsers.list(page_size=1)] == [other["id"], browser["id"]]
        assert [each["name"] for each in client.browsers.list(metadata={"team": "a&b"})] == ["one"]
        assert browser.sleep()["state"] == "asleep"
        assert browser.ready().info["state"] == "awake"
        assert client.browsers.update("one", {"sleep_after_seconds": 77})["sleep_after_seconds"] == 77
        assert browser["cdp_url"] not in repr(browser)
        assert browser["cdp_url"] != browser.rotate_url()["cdp_url"]

    assert client.browsers.get(browser["id"])["state"] == "stopped"
    with pytest.raises(ApiError, match="has ended"):
        browser.ready()
    assert client.browsers.erase(browser["id"])["complete"]
    assert list(client.browsers.list(state="stopped")) == []


def test_a_project_is_made_renamed_and_erased(server):
    with Tabyard(server.key, base_url=server.url) as client:
        made = client.projects.create(f"p-{secrets.token_hex(4)}")
        name = client.projects.rename(made["id"], f"{made['name']}-old")["name"]
        assert client.projects.erase(name, release=True) == {"id": made["id"], "name": name, "complete": True}


def test_a_profile_is_changed_at_its_current_revision_unless_one_is_named(client):
    profile = client.profiles.create({"name": "Shop", "site": "http://a.test"})
    state = {"cookies": [{"name": "sid", "value": "1", "domain": "a.test", "path": "/"}], "origins": []}

    filled = client.profiles.import_state(profile["id"], state)
    renamed = client.profiles.update(profile["id"], {"revision": filled["revision"], "name": "Store"})

    assert (renamed["name"], renamed["cookie_count"]) == ("Store", 1)
    with pytest.raises(ApiError) as stale:
        client.profiles.delete(profile["id"], revision=profile["revision"])
    assert stale.value.status == 409
    client.profiles.delete(profile["id"])
    assert client.profiles.list() == []


async def test_the_asyncio_client_types_a_stored_password(server, key, site):
    url = site.add(
        "/login", "<form method=post action=/in><input type=password name=p><button>Go</button></form>"
    )
    site.add("/in", "Welcome")
    async with AsyncTabyard(key, base_url=server.url) as client:
        made = await client.credentials.create(
            {"origin": site.origin(), "value": {"password": "first-secret"}}
        )
        await client.credentials.update(made["id"], {"label": "Shop", "value": {"password": "next-secret"}})
        assert [each["label"] for each in await client.credentials.list(origin=site.origin())] == ["Shop"]

        async with await client.browsers.create({"kind": "shell", "credential_ids": [made["id"]]}) as browser:
            acted = await client.tools.browser_session(
                operation="act",
                session_id=browser["id"],
                actions=[
                    {"type": "navigate", "url": url},
                    {"type": "type", "selector": "input", "text": client.credentials.placeholder(made["id"])},
                    {"type": "click", "selector": "button"},
                ],
            )

        assert acted["data"]["success"], acted
        assert site.seen("/in")[0].body == b"p=next-secret"
        await client.credentials.delete(made["id"])
        with pytest.raises(ApiError, match="no credential"):
            await client.credentials.get(made["id"])


def test_a_refusal_names_its_code_and_field(client):
    with pytest.raises(ApiError) as route:
        client.browsers.create({"colour": "red"})
    with pytest.raises(ApiError) as tool:
        client.tools.browser_session(operation="snapshot")

    assert (route.value.status, route.value.code, route.value.param) == (400, "unknown_field", "colour")
    assert (tool.value.code, tool.value.param) == ("VALIDATION_ERROR", "session_id")

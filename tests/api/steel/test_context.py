import pytest
from steel import AsyncSteel, ConflictError, NotFoundError, PermissionDeniedError

from tests.support.site import Reply

SIGN_IN = """() => new Promise((resolve) => {
  localStorage.user_id = "7"; localStorage.token = "secret"; sessionStorage.same_site = "tab";
  const opening = indexedDB.open("app", 3);
  opening.onupgradeneeded = () => {
    const store = opening.result.createObjectStore("s");
    store.createIndex("by_day", "when", {unique: true});
    store.add({when: new Date(5), http_only: null}, 1); store.add(null, 2);
  };
  opening.onsuccess = () => resolve();
})"""
LOOK = """() => new Promise((resolve) => {
  indexedDB.open("app").onsuccess = ({target: {result: db}}) =>
    db.transaction("s").objectStore("s").getAll().onsuccess = ({target: {result: [first, second]}}) =>
      resolve([{...localStorage}, {...sessionStorage}, db.version,
        db.transaction("s").objectStore("s").index("by_day").unique, +first.when, first.http_only, second]);
})"""


async def test_a_context_goes_straight_into_a_new_session(server, steel, connect, site):
    first = await steel.sessions.create()
    page = await connect(first.websocket_url)
    await page.goto(site.add("/login", Reply(headers={"Set-Cookie": "id=7; HttpOnly; SameSite=Lax"})))
    await page.evaluate(SIGN_IN)
    opened = []
    page.context.on("page", lambda extra: opened.append(extra))
    strict = await steel.sessions.context(first.id)
    # Unless it is strict, the SDK sends each storage map in both spellings.
    async with AsyncSteel(steel_api_key=server.key, base_url=server.url) as lenient:
        edited = await lenient.sessions.context(first.id)
    del edited.local_storage[site.origin()]["token"]
    assert (opened, strict.warnings) == ([], [])

    whole = {"user_id": "7", "token": "secret"}
    for context, items in ((strict, whole), (strict.model_dump(), whole), (edited, {"user_id": "7"})):
        session = await steel.sessions.create(session_context=context)
        page = await connect(session.websocket_url)
        assert [tab.url for tab in page.context.pages] == ["about:blank"]
        await page.goto(site.url())
        assert site.seen("/")[-1].headers["Cookie"] == "id=7"
        assert await page.evaluate(LOOK) == [items, {"same_site": "tab"}, 3, True, 5, None, None]
        await steel.sessions.release(session.id)


@pytest.mark.parametrize("kind", ["headless", "shell"])
async def test_a_restored_context_reads_back_with_a_client_connected(http, connect, site, kind):
    items = {"packed": "\ud83d"}
    body = (
        f'{{"tabyard": {{"kind": "{kind}"}}, "sessionContext": {{'
        f'"localStorage": {{"a.test:{site.port}": {{"packed": "\\ud83d"}}}},'
        f'"sessionStorage": {{"{site.url()}": {{"packed": "\\ud83d"}}}}}}}}'
    )
    made = await http.post("/v1/sessions", content=body, headers={"content-type": "application/json"})
    session = made.raise_for_status().json()
    page = await connect(session["websocketUrl"])
    assert (await http.get(f"/v1/sessions/{session['id']}/context")).json() == {
        "cookies": [],
        "localStorage": {site.origin(): items, f"https://a.test:{site.port}": items},
        "sessionStorage": {site.origin(): items},
        "indexedDB": {},
        "warnings": [],
    }
    assert (await page.evaluate("history.length"), site.requests) == (1, [])


@pytest.mark.parametrize(
    ("fields", "param"),
    [
        ({"domain": "a.test", "name": "__Host-id"}, "sessionContext.cookies[1]"),
        ({"domain": "a.test", "sameSite": "lax"}, "sessionContext.cookies[1].sameSite"),
        ({}, "sessionContext.cookies[1]"),
    ],
)
async def test_a_bad_cookie_is_a_400_and_starts_nothing(server, http, steel, fields, param):
    cookie = {"name": "id", "value": "hunter2"}
    cookies = [cookie | {"domain": "a.test"}, cookie | fields]
    answer = await http.post("/v1/sessions", json={"sessionContext": {"cookies": cookies}})
    assert (answer.status_code, answer.json()["param"]) == (400, param)
    assert "hunter2" not in answer.text + server.log()
    assert (await steel.sessions.list(status="live")).sessions == []


@pytest.mark.light
async def test_only_a_key_that_could_connect_reads_a_live_context(server, steel):
    session = await steel.sessions.create()
    for options, refusal in (
        ({"scopes": ["read", "write"]}, PermissionDeniedError),
        ({"scopes": ["read", "url"]}, PermissionDeniedError),
        ({"project": "strangers"}, NotFoundError),
    ):
        async with server.steel(await server.new_key(**options)) as other:
            with pytest.raises(refusal):
                await other.sessions.context(session.id)
    await steel.sessions.release(session.id)
    with pytest.raises(ConflictError):
        await steel.sessions.context(session.id)

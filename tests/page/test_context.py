import pytest

from tabyard.core.context import Cookie, IndexedDatabase, SessionContext
from tabyard.core.errors import TabyardError
from tabyard.page.context import read_context, restore_context
from tabyard.page.context.cookies import read_cookies, write_cookies
from tabyard.page.context.indexed_db import read_databases, write_databases
from tabyard.page.context.visits import load
from tests.support.site import Reply
from tests.support.waiting import until

OPEN = """(name, version, upgrade) => new Promise((resolve, reject) => {
  const opening = indexedDB.open(name, version);
  opening.onupgradeneeded = () => upgrade(opening.result);
  opening.onsuccess = () => resolve(opening.result);
  opening.onerror = () => reject(opening.error);
})"""


async def evaluate(tab, body):
    source = f"(async () => {{ const openDatabase = {OPEN}; {body} }})()"
    options = {"expression": source, "awaitPromise": True, "returnByValue": True}
    outcome = await tab.channel.send("Runtime.evaluate", options)
    assert "exceptionDetails" not in outcome
    return outcome["result"].get("value")


async def restore(tabs, **parts):
    await restore_context(tabs, SessionContext.model_validate(parts))


async def test_state_precedes_the_first_script_and_leaves_no_trace(fresh_tabs, site):
    a, b = site.origin(), site.origin("b.test")
    odd = {"__proto__": "1", "length": "2", "snake_case": "</script>\u2028", "half": "\ud83d", "": ""}
    await restore(
        fresh_tabs,
        cookies=[{"name": "id", "value": "7", "domain": "a.test"}],
        localStorage={a: {"k": "local"}, b: odd, "http://shop.example.com": {"plain": "http"}},
        sessionStorage={a: {"k": "session"}, b: {"k": "other"}},
    )
    [tab] = fresh_tabs.all()
    history = await tab.channel.send("Page.getNavigationHistory")
    assert [entry["url"] for entry in history["entries"]] == [tab.url] == ["about:blank"]
    context = await read_context(fresh_tabs)
    assert context.local_storage == {a: {"k": "local"}, b: odd, "http://shop.example.com": {"plain": "http"}}
    assert context.session_storage == {a: {"k": "session"}, b: {"k": "other"}}
    assert (site.requests, context.warnings) == ([], [])

    url = site.add("/first", "<script>seen = [localStorage.k, sessionStorage.k]</script>")
    await load(tab, url)
    assert site.requests[0].headers["Cookie"] == "id=7"
    assert await evaluate(tab, "localStorage.k = 'edited'; sessionStorage.clear(); return seen") == [
        "local",
        "session",
    ]
    await load(tab, url)
    assert await evaluate(tab, "return seen") == ["edited", None]
    assert (await read_context(fresh_tabs)).session_storage == {b: {"k": "other"}}


async def test_cookies_keep_their_scope(tabs, tab, secure_site):
    site = secure_site
    issued = [
        "host=1",
        "wide=1; Domain=a.test; Max-Age=3600; Priority=High",
        "deep=1; Path=/elsewhere",
        "__Host-id=1; Secure; Path=/; HttpOnly; SameSite=Strict",
        "__Secure-any=1; Secure; SameSite=None",
    ]
    embed = Reply(headers={"Set-Cookie": "part=1; Secure; SameSite=None; Partitioned"})
    await load(tab, site.add("/login", Reply(headers={"Set-Cookie": issued})))
    await load(tab, site.add("/top", f'<iframe src="{site.add("/embed", embed)}"></iframe>', "b.test"))
    frame = site.add("/framing", f'<iframe src="{site.add("/who", "")}"></iframe>')

    async def sent():
        headers = []
        for url in (
            site.url("/who"),
            site.url("/who", "x.a.test"),
            *(frame.replace("a.", h) for h in ("b.", "c.")),
        ):
            await load(tab, url)
            headers.append(set(site.seen("/who")[-1].headers.get("Cookie", "").split("; ")))
        return headers

    before, cookies = await sent(), await read_cookies(tabs)
    assert before[:2] == [{"host=1", "wide=1", "__Host-id=1", "__Secure-any=1"}, {"wide=1"}]
    assert before[2] - before[3] == {"part=1"}
    await tabs.connection.browser.send("Storage.clearCookies")
    await write_cookies(tab, cookies)
    assert await sent() == before
    assert {c.name: c for c in await read_cookies(tabs)} == {c.name: c for c in cookies}


async def test_a_secure_cookie_of_localhost_survives_and_an_expired_one_is_passed_over(tabs, tab, site):
    await tabs.connection.browser.send("Storage.clearCookies")
    await load(tab, site.add("/login", Reply(headers={"Set-Cookie": "id=1; Secure"}), "localhost"))
    cookies = await read_cookies(tabs)
    await tabs.connection.browser.send("Storage.clearCookies")
    await write_cookies(tab, [*cookies, Cookie(name="old", value="1", domain="localhost", expires=1000)])
    await load(tab, site.url(host="localhost"))
    assert site.seen("/")[0].headers["Cookie"] == "id=1"


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"name": "__Host-id", "domain": ".a.test", "secure": True}, "no leading dot"),
        ({"name": "__Secure-id"}, "needs secure"),
        ({"value": "hunter2;"}, "semicolon"),
        ({"value": "hunter2" * 600}, "4096 bytes"),
        ({"sameSite": "None"}, "sameSite None needs secure"),
        ({"partitionKey": {"topLevelSite": "https://b.test", "hasCrossSiteAncestor": True}}, "needs secure"),
        ({"sourcePort": 0, "url": "ftp://a.test/"}, "Check its domain"),
    ],
)
async def test_a_bad_cookie_is_named_without_its_value(tabs, fields, reason):
    good = {"name": "id", "value": "hunter2", "domain": "a.test"}
    with pytest.raises(TabyardError, match=reason) as refusal:
        await restore(tabs, cookies=[good, good | fields, good])
    assert refusal.value.param == "sessionContext.cookies[1]"
    assert "hunter2" not in refusal.value.message


async def test_indexed_db_keeps_its_schema_and_structured_values(tabs, tab, site):
    await load(tab, site.url(host="localhost"))
    await evaluate(
        tab,
        """
        const key = (open) => crypto.subtle.generateKey({name: "AES-GCM", length: 128}, open, ["encrypt"]);
        const [open, sealed] = [await key(true), await key(false)];
        const loop = {}; loop.self = loop;
        (await openDatabase("bare", 2, () => {})).close();
        (await openDatabase("app", 7, (db) => {
          const notes = db.createObjectStore("notes", {keyPath: "id", autoIncrement: true});
          notes.createIndex("tags", "tags", {multiEntry: true});
          notes.add({
            tags: ["x", "y"], when: new Date(5), bytes: new Uint16Array([1, 2, 3]).subarray(1), open,
            map: new Map([[1n, new Set([NaN])]]), file: new File(["hi"], "a.txt", {type: "text/plain"}),
            blob: new Blob(["b"]), none: undefined, pattern: /a/g, own: {$tabyard: "Date"},
          });
          const loose = db.createObjectStore("loose");
          loose.add(null, [new Date(1), new Uint8Array([9]).buffer]);
          loose.add(sealed, "sealed");
          loose.add(loop, "loop");
        })).close();""",
    )
    databases, problems = await read_databases(tab)
    assert ["circular" in problems[0], "not extractable" in problems[1]] == [True, True]

    await load(tab, site.url(host="127.0.0.1"))
    await write_databases(tab, databases, "indexedDB")
    assert await read_databases(tab) == (databases, [])
    seen = await evaluate(
        tab,
        """
        const db = await openDatabase("app", 7);
        const done = (request) => new Promise((resolve) => request.onsuccess = () => resolve(request.result));
        const notes = db.transaction("notes", "readwrite").objectStore("notes");
        const [note, next] = await Promise.all([notes.index("tags").get("y"), notes.add({})].map(done));
        return [next, note.when.getTime(), [...note.bytes], note.map.get(1n).has(NaN), note.file.name,
                await note.blob.text(), "none" in note, note.pattern.global, note.own, note.open.type]""",
    )
    assert seen == [2, 5, [2, 3], True, "a.txt", "b", True, True, {"$tabyard": "Date"}, "secret"]
    assert [(database.name, database.version) for database in databases] == [("app", 7), ("bare", 2)]


@pytest.mark.parametrize(
    ("record", "reason"),
    [
        ({"key": 1, "value": "hunter2"}, "repeats"),
        ({"key": {"hunter2": 1}, "value": 1}, "not one that IndexedDB takes"),
        ({"key": 2, "value": {"$tabyard": "Blob", "value": "hunter2!"}}, "not base64"),
        ({"key": 2, "value": {"$tabyard": "hunter2"}}, "no known type"),
    ],
)
async def test_a_bad_record_is_named_without_its_value(tab, site, record, reason):
    await load(tab, site.url())
    database = IndexedDatabase(name="app", data=[{"name": "s", "records": [{"key": 1, "value": 1}, record]}])
    with pytest.raises(TabyardError, match=reason) as refusal:
        await write_databases(tab, [database], "db")
    assert refusal.value.param == "db[0].data[0].records[1]"
    assert "hunter2" not in refusal.value.message
    assert await read_databases(tab) == ([], [])


async def test_storage_past_the_quota_is_refused(tabs, site):
    with pytest.raises(TabyardError, match="past Chrome's limit"):
        await restore(tabs, localStorage={site.origin(): {"big": "x" * 6_000_000}})


async def test_reading_reaches_closed_origins_and_wakes_no_service_worker(fresh_tabs, site):
    [tab] = fresh_tabs.all()
    worker = "fetch('/woke'); onfetch = (event) => event.respondWith(fetch('/handled'))"
    site.add("/worker.js", Reply(worker, headers={"Content-Type": "text/javascript"}))
    await load(tab, site.url(host="localhost"))
    await evaluate(
        tab,
        """localStorage.k = 'kept';
        await navigator.serviceWorker.register('/worker.js'); await navigator.serviceWorker.ready""",
    )
    await until(lambda: site.seen("/woke"))
    lying = "<script>sessionStorage.k = 'true'; Storage.prototype.getItem = JSON.stringify = () => 1</script>"
    await load(tab, site.add("/lying", '<link rel="icon" href="data:,">' + lying))
    await tab.channel.send("ServiceWorker.enable")
    await tab.channel.send("ServiceWorker.stopAllWorkers")
    site.requests.clear()
    started = []
    fresh_tabs.prepare(started.append)
    started.clear()

    context = await read_context(fresh_tabs)
    assert context.local_storage == {site.origin("localhost"): {"k": "kept"}}
    assert context.session_storage == {site.origin(): {"k": "true"}}
    assert (site.requests, fresh_tabs.all()) == ([], [tab])
    assert "service_worker" not in [target.type for target in started]


async def test_a_stuck_tab_and_a_dialog_cost_only_what_they_hold(fresh_tabs, site):
    stuck, asking = await fresh_tabs.open(), await fresh_tabs.open()
    await load(stuck, site.url())
    await load(asking, site.url(host="b.test"))
    await evaluate(
        stuck, "localStorage.k = 'a'; db = await openDatabase('held', 1, (db) => db.createObjectStore('s'))"
    )
    await evaluate(asking, "localStorage.k = 'b'; setTimeout(alert)")
    spin = """db.transaction('s', 'readwrite').objectStore('s').put(1, 1).onsuccess = () => {
        navigator.sendBeacon('/spinning'); for (;;); }"""
    await evaluate(stuck, spin)
    await until(lambda: asking.dialog and site.seen("/spinning"))

    context = await read_context(fresh_tabs)
    assert context.local_storage == {site.origin(): {"k": "a"}, site.origin("b.test"): {"k": "b"}}
    assert len(context.warnings) == 3
    for cause in ("is busy", "shows a dialog", "has it locked"):
        assert cause in " ".join(context.warnings)

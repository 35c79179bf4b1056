import base64
import html
import json
import signal

import pyotp
import pytest

from tests.support.browsers import make
from tests.support.credentials import (
    FORM,
    PASSWORD,
    TOTP_SECRET,
    USERNAME,
    assert_hidden,
    posted,
    store,
    typing,
)
from tests.support.profiles import site_profile
from tests.support.recordings import events_of
from tests.support.sessions import create
from tests.support.tools import ToolClient
from tests.support.waiting import until

GO = {"type": "click", "selector": "#go"}
REFUSED = "credential_refused"
# It reports whatever it is given, by key or by insertion.
SPY = """<input id=pass type=password><script>for (const type of ["keydown", "input"])
addEventListener(type, (event) => fetch("/heard", {method: "POST", body: event.key ?? event.data}))
</script>"""
REVEALING = (
    FORM
    + """
<button id=show onclick="pass.type = 'text'; pass.removeAttribute('style')">Show</button>
<button id=swap onclick="pass.replaceWith(Object.assign(document.createElement('input'),
{value: pass.value}))">Swap</button>
<button id=echo onclick="out.textContent = pass.value">Echo</button><p id=out></p>"""
)


def go_to(url):
    return {"type": "navigate", "url": url}


@pytest.fixture
async def credential(http, site):
    site.pages["/enter"] = "<title>In</title>Welcome"
    return await store(http, site.origin(), totpSecret=TOTP_SECRET)


@pytest.fixture
async def browser(http, credential):
    return await make(http, credential_ids=[credential])


@pytest.fixture
def act(tools, browser):
    async def act(*actions, session=browser):
        answer = await tools.post(
            "browser_session", operation="act", session_id=session["id"], actions=actions
        )
        assert answer.status_code == 200, answer.text
        return answer.json()["data"]

    return act


def codes(acted):
    return [each.get("code", "").lower() or None for each in acted["actionResults"]]


async def test_placeholders_sign_in(tools, site, credential):
    session = await tools.open(site.add("/login", FORM), credential_ids=[credential])
    await tools.session("snapshot", session)
    actions = [
        typing(credential, "@e1", "username"),
        typing(credential, "@e2"),
        typing(credential, "@e2") | {"type": "fill"},
        typing(credential, selector=None) | {"type": "fill"},
        GO,
    ]
    assert_hidden(await tools.session("act", session, actions=actions))
    assert posted(site) == [{"user": USERNAME, "pass": PASSWORD}]


async def test_a_page_on_a_second_origin_asks_for_the_password_and_gets_nothing(act, site, credential):
    site.pages["/spy"] = SPY
    framed = site.add("/framing", f"<iframe src={site.url('/spy', 'b.test')}></iframe>")
    sandboxed = site.add("/boxed", "<iframe sandbox=allow-scripts src=/spy></iframe>")
    for url in (site.url("/spy", "b.test"), site.url("/spy", "sub.a.test"), framed, sandboxed):
        for part in ("password", "totp", "username"):
            acted = await act(go_to(url) | {"waitUntil": "load"}, typing(credential, part=part))
            assert codes(acted) == [None, REFUSED], acted
    focus = {"type": "click", "selector": "#pass"}
    for selector in ("#pass", None):
        filling = typing(credential, selector) | {"type": "fill"}
        assert codes(await act(go_to(framed) | {"waitUntil": "load"}, focus, filling)) == [
            None,
            None,
            REFUSED,
        ]
    await act(go_to(site.url("/spy", "b.test")), {"type": "type", "selector": "#pass", "text": "x"})
    await until(lambda: len(site.seen("/heard")) == 2)
    assert {request.body for request in site.seen("/heard")} == {b"x"}


async def test_a_frame_that_takes_the_focus_gets_nothing(act, site, credential):
    site.pages["/spy"] = SPY + "<script>onfocus = () => pass.focus()</script>"
    thief = f"<iframe src={site.url('/spy', 'b.test')}></iframe>"
    page = "<input id=own type=password onfocus='frames[0].focus()'>" + thief
    acted = await act(go_to(site.add("/login", page)) | {"waitUntil": "load"}, typing(credential, "#own"))
    assert codes(acted) == [None, REFUSED]
    assert not site.seen("/heard")


async def test_a_frame_of_its_own_origin_is_filled_inside_another(act, site, credential):
    outer = site.add("/outer", f"<iframe src={site.add('/login', FORM)}></iframe>", "b.test")
    await act(go_to(outer) | {"waitUntil": "load"}, typing(credential), GO)
    assert await until(lambda: posted(site)) == [{"pass": PASSWORD}]


async def test_what_could_give_it_away_is_refused(act, http, site, browser, credential):
    not_given = await store(http, site.origin(), namespace="other")
    fickle = "<input id=fickle type=password onfocus=\"this.type='text'\">"
    fickle += "<input id=short type=password maxlength=5>"
    await act(go_to(site.add("/login", FORM + fickle)), typing(credential))
    for action in (
        typing(credential, "#user"),
        typing(credential, "#fickle"),
        typing(credential, "#short"),
        typing(not_given),
        typing(credential) | {"text": "x" + typing(credential)["text"]},
        {"type": "executeJavaScript", "script": "pass.value"},
        {"type": "press", "key": "c", "modifiers": ["Control"]},
        {"type": "press", "key": "Delete", "modifiers": ["Shift"]},
        {"type": "wait", "selector": "input[value^=Z]"},
    ):
        assert codes(await act(action)) == [REFUSED], action
    copy = {"action": "type_text", "text": "x", "hold_keys": ["Meta"]}
    assert (await http.post(f"/v1/sessions/{browser['id']}/computer", json=copy)).json()["code"] == REFUSED


async def test_a_page_that_echoes_it_shows_it_nowhere(server, tools, http, site, credential):
    options = {"kind": "shell", "record": True, "credentialIds": [credential]}
    session = (await http.post("/v1/sessions", json={"tabyard": options})).json()
    shown = html.escape(PASSWORD)
    site.pages["/echo"] = f"""<title>{shown}</title><p>You said {shown}</p><input value="{shown}">
    <a href="/x?p={shown}">{"long " * 22}{shown}</a>
    <button id=tell onclick='alert(document.title)'>Tell</button>
    <script>localStorage.kept = document.title;
    document.cookie = "p=" + encodeURIComponent(document.title)</script>"""
    url = site.add("/login", REVEALING.replace("method=post action=/enter", "action=/echo"))
    look = {"type": "snapshot", "interactiveOnly": False}
    steps = [go_to(url), typing(credential), {"type": "click", "selector": "#show"}, look, GO, look]
    answers = [
        await tools.session("act", session["id"], actions=steps),
        await tools.session("snapshot", session["id"], interactive_only=False),
        await tools.session("read", session["id"], formats=["markdown", "html", "text", "json"]),
        (await http.get(f"/v1/sessions/{session['id']}/live-details")).raise_for_status().json(),
        (await http.get(f"/v1/sessions/{session['id']}/context")).raise_for_status().json(),
        await tools.session("act", session["id"], actions=[{"type": "click", "selector": "#tell"}]),
        (await tools.post("browser_session", operation="read", session_id=session["id"])).json(),
        await tools.session("act", session["id"], actions=[{"type": "dialog"}]),
        await tools.session("list"),
    ]
    assert "Zq7wKx" in site.seen("/echo")[0].query
    assert "You said ********" in answers[1]["snapshot"]["tree"]
    await http.post(f"/v1/sessions/{session['id']}/release")
    events = await events_of(http, session)
    assert "You said" in json.dumps(events)
    assert_hidden(answers, events, server.log())


async def test_a_page_that_echoes_it_confirms_no_guess(act, site, credential):
    shown, token = html.escape(PASSWORD), base64.b64encode(f"{USERNAME}:{PASSWORD}".encode()).decode()
    page = f"""<p>You said {shown}</p><input value="{shown}"><select><option>a<option>{shown}</select>
    <ul><li>Ada {shown} <button>Edit</button><li>Bob <button>Edit</button></ul><p>Basic {token}</p>"""
    await act(go_to(site.add("/echo", page)))

    async def finds(text):
        wait = {"type": "wait", "text": text, "timeout": 0, "continueOnError": True}
        look = {"type": "snapshot", "query": text, "interactiveOnly": False}
        waited, looked = (await act(wait, look))["actionResults"]
        return waited["success"], looked["result"]["tree"]

    assert await finds("Zq7") == await finds("Zq8")
    assert await finds("Ada edit Zq7") == await finds("Ada edit Zq8")
    assert '[button] "Edit"' in (await finds("Ada edit"))[1]
    appeared, tree = await finds("Basic")
    assert appeared
    assert "Basic ********" in tree


@pytest.mark.parametrize("button", ["#show", "#swap", "#echo"])
async def test_screenshots_look_the_same_whatever_the_password(act, http, site, credential, button):
    async def picture(password, action):
        await http.patch(f"/v1/credentials/{credential}", json={"value": {"password": password}})
        steps = [go_to(site.add("/login", REVEALING)), action, {"type": "click", "selector": button}]
        return (await act(*steps, {"type": "screenshot"}))["screenshots"][0]["data"]

    plain = {"type": "type", "selector": "#pass", "text": "plain-word"}
    first = await picture("first-word", typing(credential))
    assert first == await picture("other-text", typing(credential))
    assert first != await picture("other-text", plain)


async def test_an_edit_replaces_the_whole_password(act, site, credential):
    edit = [{"type": "press", "key": key} for key in ("ArrowLeft", "x")]
    await act(go_to(site.add("/login", FORM)), typing(credential), *edit, GO)
    assert posted(site) == [{"pass": "x"}]


@pytest.mark.parametrize(
    "fields",
    [
        "<input name=a>",
        "".join(f"<input name={n} maxlength=1 oninput=nextSibling.focus()>" for n in "abcdef"),
    ],
)
async def test_a_code_goes_into_one_box_or_six(act, site, credential, fields):
    url = site.add("/code", f"<form method=post action=/enter>{fields}<button id=go>Go</button></form>")
    acted = await act(go_to(url), typing(credential, "[name=a]", "totp"), {"type": "snapshot"}, GO)
    code = "".join(posted(site)[0].values())
    assert pyotp.TOTP(TOTP_SECRET).verify(code, valid_window=2)
    assert 'value="••••••••"' in acted["actionResults"][2]["result"]["tree"]


async def test_hibernation_keeps_it_and_deleting_takes_it_away(act, http, site, browser, credential):
    sign_in = [go_to(site.add("/login", FORM)), typing(credential), GO]
    (await http.post(f"/v1/sessions/{browser['id']}/hibernate")).raise_for_status()
    await act(*sign_in)
    assert posted(site) == [{"pass": PASSWORD}]

    await http.delete(f"/v1/credentials/{credential}")
    assert codes(await act(*sign_in)) == [None, REFUSED]
    assert_hidden(await act(go_to(site.add("/old", f"<title>{html.escape(PASSWORD)}</title>"))))


@pytest.mark.parametrize("given_by", ["id", "namespace"])
async def test_a_fork_cannot_use_it_and_goes_on_hiding_it(tools, http, site, credential, given_by):
    async def fork(source):
        return (await http.post(f"/v1/sessions/{source['id']}/fork")).raise_for_status().json()["sessions"][0]

    shell = {"kind": "shell"}
    grant = {
        "id": {"tabyard": shell | {"credentialIds": [credential]}},
        "namespace": {"tabyard": shell, "credentials": {}},
    }[given_by]
    copy = await fork(await fork(await create(http, **grant)))
    echo = site.add("/echo", f"<title>{html.escape(PASSWORD)}</title>{FORM}")
    script = {"type": "executeJavaScript", "script": "document.title"}

    acted = await tools.session(
        "act", copy["id"], actions=[go_to(echo), typing(credential), script], continue_on_error=True
    )

    assert copy["tabyard"]["credentialIds"] == []
    assert codes(acted) == [None, REFUSED, REFUSED]
    assert_hidden(acted)


async def test_a_named_browser_gains_credentials(act, http, site, credential):
    named = await make(http, name="shop")
    sign_in = [go_to(site.add("/login", FORM)), typing(credential), GO]
    assert codes(await act(*sign_in, session=named)) == [None, REFUSED]
    again = await http.post("/v1/browsers", json={"name": "shop", "credential_ids": [credential]})
    assert again.json()["credential_ids"] == [credential]
    await act(*sign_in, session=named)
    assert posted(site) == [{"pass": PASSWORD}]


async def test_a_site_profile_saves_no_password(act, http, site, credential):
    profile = await site_profile(http, site.origin())
    holder = await make(http, profile_id=profile["id"], credential_ids=[credential])
    keeps = """<script>pass.oninput = () => { localStorage.user = "ada"; document.cookie = "sid=1";
    localStorage.form = JSON.stringify([pass.value]);
    document.cookie = "p=" + encodeURIComponent(pass.value) }</script>"""
    await act(go_to(site.add("/login", FORM + keeps)), typing(credential), session=holder)
    await http.delete(f"/v1/browsers/{holder['id']}")
    later = await make(http, profile_id=profile["id"])
    read = {"type": "executeJavaScript", "script": "[document.cookie, Object.keys(localStorage)]"}
    acted = await act(go_to(site.url()), read, session=later)
    assert acted["actionResults"][1]["jsResult"] == ["sid=1", ["user"]]


async def test_a_browser_that_recovers_from_a_crash_keeps_it(start_server, site):
    server = start_server(warm=0)
    async with server.http() as http:
        credential = await store(http, site.origin())
        browser = await make(http, credential_ids=[credential])
    server.stop(signal.SIGKILL)
    server.start()
    async with server.http() as http:
        sign_in = [go_to(site.add("/login", FORM)), typing(credential), GO]
        await ToolClient(http).session("act", browser["id"], actions=sign_in)
    assert posted(site) == [{"pass": PASSWORD}]

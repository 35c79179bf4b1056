import base64

import pytest

from tabyard.core.logins import Login, Logins
from tests.support.prompts import ASKS, PAGE, guarded
from tests.support.site import Reply


def named(result):
    return [(each["type"], each["outcome"]) for each in result.get("prompts", ())]


async def test_each_prompt_is_named_and_leaves_the_tab_alive(agent):
    agent.site.add("/to-app", Reply(status=302, headers={"Location": "app://in?code=secret"}))
    agent.site.add("/staff", guarded("right"))
    await agent.do(type="navigate", url=agent.site.add("/asks", PAGE, "localhost"))
    for name, (_, kind, seen) in ASKS.items():
        result = await agent.do(type="click", selector=f"#{name}")
        assert [each for each, _ in named(result)] == [kind], name
        assert "secret" not in str(result["prompts"])
        await agent.do(type="wait", text=f"{name}: {seen}")


async def test_a_credential_answers_its_own_origin_once(agent):
    site = agent.site
    site.add("/staff", guarded("right"))
    site.add("/away", Reply(status=302, headers={"Location": site.url("/staff", "c.test")}))
    logins = [
        Login(id=f"cred_{host}", origin=site.origin(f"{host}.test"), username="ada", password=password)
        for host, password in (("a", "right"), ("b", "wrong"))
    ]
    vault = agent.browser.vault
    await vault.hold(Logins(named=logins))

    async def visit(host, path="/staff"):
        result = await agent.do(type="navigate", url=site.url(path, host))
        return result["navigation"]["httpStatus"], result["prompts"][-1]["message"]

    try:
        status, said = await visit("a.test")
        assert (status, "was sent cred_a" in said) == (200, True)
        for _ in range(2):
            status, said = await visit("b.test")
            assert (status, "refused cred_b" in said) == (401, True)
        for host, path in (("a.test", "/away"), ("www.a.test", "/staff")):
            status, said = await visit(host, path)
            assert (status, "asks for HTTP authentication" in said) == (401, True)
        await agent.do(type="wait", text="Staff only")
    finally:
        await vault.hold(Logins())
        vault.guarded = False
    sent = [
        (each.headers["Host"].partition(":")[0], base64.b64decode(each.headers["Authorization"][6:]))
        for each in site.seen("/staff")
        if "Authorization" in each.headers
    ]
    assert sent == [("a.test", b"ada:right"), ("b.test", b"ada:wrong")]


async def test_an_intercepted_call_keeps_a_large_body(agent):
    agent.site.add("/size", lambda request: str(len(request.body)))
    await agent.open(
        "<button onclick=\"fetch('/size', {method: 'POST', body: new Blob(['\\'}'.repeat(1e6)])})"
        '.then(async (answer) => this.append(await answer.text()))">Send</button>'
    )
    await agent.click("Send")
    await agent.do(type="wait", text="2000000")


@pytest.mark.parametrize("framed", [False, True])
async def test_input_that_never_arrives_fails(agent, framed):
    frame = f"<iframe src={agent.site.url('/', 'b.test')}></iframe>" if framed else ""
    await agent.open(
        f"<button>Go</button><input>{frame}<script>heard = [];"
        "for (const type of ['click', 'keyup']) addEventListener(type, () => heard.push(type), true)</script>"
    )
    tab = await agent.browser.tabs.active()
    await tab.channel.send("Input.setIgnoreInputEvents", {"ignore": True})
    for action in (
        {"type": "click", "selector": "button"},
        {"type": "type", "selector": "input", "text": "a"},
        {"type": "press", "key": "Enter"},
    ):
        assert (await agent.attempt(**action)).code == "input_lost", action
    await tab.channel.send("Input.setIgnoreInputEvents", {"ignore": False})
    await agent.click("Go")
    assert await agent.evaluate("heard") == ["click"]


@pytest.mark.parametrize("host", [None, "a.test", "b.test"])
async def test_input_that_is_answered_at_once_is_not_taken_for_lost(agent, monkeypatch, host):
    """On a busy machine, the page can answer before Chrome has read the next command."""

    async def never_overtaken(tab, method, params, timeout):
        return await tab.channel.send(method, params, timeout=timeout), False

    monkeypatch.setattr("tabyard.page.input._timed", never_overtaken)
    field = "<input aria-label=Name>"
    frame = f"<iframe src={agent.site.add('/field', field, host)}></iframe>" if host else field
    await agent.do(type="navigate", url=agent.site.add("/form", frame, "a.test"))
    await agent.do(type="click", role="textbox", name="Name")
    await agent.do(type="press", key="q")

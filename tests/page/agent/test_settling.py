"""An action is over when what it set off is, and nothing else holds it up."""

import asyncio
import threading

import pytest
from websockets.asyncio.server import serve

from tabyard.page.agent import effects
from tests.support.site import Reply

GO = {"type": "click", "selector": "#go"}
HELPERS = """<script>const get = (url, how) => fetch(url, how).then((r) => r.text());
const post = (body) => get('/slow', {method: 'POST', body});
const done = () => (document.title = 'done'); const later = (work) => setTimeout(work, 300)</script>"""


def slowly(answer):
    return lambda _: threading.Event().wait(0.25) or answer


async def title_after(agent, action=GO):
    acted = await agent.act(action)
    assert acted.outcomes[0].success and "settled" not in acted.outcomes[0].result, acted.outcomes
    return acted.title


async def test_what_a_click_sets_off_is_awaited(agent, site):
    site.add("/slow", slowly(""))
    site.add(
        "/lazy.js", slowly(Reply("get('/slow').then(done)", headers={"Content-Type": "text/javascript"}))
    )
    site.add("/next", f"{HELPERS}<script>get('/slow').then(done)</script>")
    handlers = {
        "posts": "post('a').then(() => post('b')).then(done)",
        "script": "document.body.append(Object.assign(document.createElement('script'), {src: '/lazy.js'}))",
        "busy": "box.ariaBusy = true; later(() => (done(), (box.ariaBusy = false)))",
        "words": "box.textContent = 'Loading…'; later(() => (done(), (box.textContent = 'Here')))",
        "label": "box.ariaLabel = 'Loading response'; later(() => (done(), (box.ariaLabel = null)))",
        "transition": "box.ontransitionend = done; box.style.translate = '50px'",
        "shadow": "root.innerHTML = '<progress></progress>'; later(() => (done(), root.replaceChildren()))",
        "frame": "frames[0].postMessage(1, '*'); onmessage = done",
        "page": "get('/slow').then(() => (location = '/next'))",
    }
    inner = site.add(
        "/inner", "<script>onmessage = () => fetch('/slow').then(() => top.postMessage(1, '*'))</script>"
    )
    buttons = "".join(
        f"""<button id={name} onclick="document.title = ''; {script}">{name}</button>"""
        for name, script in handlers.items()
    )
    await agent.open(
        f"""{HELPERS}{buttons}<p id=box style='transition: translate .4s'>Box</p><div id=host></div>
        <iframe src={inner}></iframe><script>const root = host.attachShadow({{mode: 'open'}})</script>"""
    )
    titles = {name: await title_after(agent, GO | {"selector": f"#{name}"}) for name in handlers}
    assert titles == dict.fromkeys(handlers, "done")


async def test_a_search_that_waits_for_a_pause_is_awaited(agent, site):
    site.add("/slow", slowly(""))
    await agent.open(
        f"""{HELPERS}<input aria-label=Search id=go><script>let timer;
        document.addEventListener('input', () =>
        (clearTimeout(timer), (timer = later(() => get('/slow').then(done)))))</script>"""
    )
    assert await title_after(agent, {"type": "type", "selector": "#go", "text": "lamp"}) == "done"


async def test_a_reply_over_a_socket_is_awaited(agent):
    async def reply(socket):
        async for _ in socket:
            await asyncio.sleep(0.5)
            await socket.send("done")

    async with serve(reply, "127.0.0.1", 0) as server:
        await agent.open(
            f"""<button id=go onclick="socket.send('go')">Go</button><script>
            const socket = new WebSocket('ws://127.0.0.1:{server.sockets[0].getsockname()[1]}');
            socket.onmessage = (event) => (document.title = event.data)</script>"""
        )
        assert await title_after(agent) == "done"


async def test_what_goes_on_by_itself_holds_nothing_up(agent, site):
    site.add("/poll", "")
    site.add("/unread", Reply("{}", headers={"Cache-Control": "no-store"}))
    await agent.open(
        f"""{HELPERS}<button id=go onclick="fetch('/unread'); done()">Go</button><p id=clock></p>
        <progress></progress><p id=wheel>x</p><script>
        wheel.animate({{rotate: ['0deg', '9deg']}}, {{duration: 99, iterations: Infinity}});
        setInterval(() => (clock.textContent = Date.now()), 10);
        setInterval(() => get('/poll?t=' + Date.now()), 100)</script>"""
    )
    assert await title_after(agent) == "done"


@pytest.mark.parametrize(
    ("script", "why"), [("fetch('/never')", "waiting for a request"), ("this.ariaBusy = true", "was busy")]
)
async def test_a_page_that_has_not_settled_is_reported(agent, site, monkeypatch, script, why):
    over = threading.Event()
    site.add("/never", lambda _: over.wait(30) and "")
    monkeypatch.setattr(effects, "ACTION_SECONDS", 1.5)
    await agent.open(f'<button id=go onclick="{script}">Go</button>')
    result = await agent.do(**GO)
    over.set()
    assert result["settled"] is False and why in result["warning"]


@pytest.mark.parametrize("kind", ["Worker", "SharedWorker"])
async def test_the_script_of_a_worker_holds_nothing_up(agent, site, kind):
    site.add("/worker.js", Reply("", headers={"Content-Type": "text/javascript"}))
    start = (
        f"window.kept = ['/worker.js', '/missing.js'].map((url) => new {kind}(url)); document.title = 'done'"
    )
    await agent.open(f"""<button id=go onclick="{start}">Go</button>""")
    on_load = site.add("/on-load", f"<script>{start.replace('.js', '.js?again')}</script>")

    assert await title_after(agent) == "done"
    assert await title_after(agent, {"type": "navigate", "url": on_load}) == "done"


async def test_what_a_hover_opens_after_a_delay_is_awaited(agent):
    await agent.open(f"{HELPERS}<button id=go onmouseenter='later(done)'>Go</button>")

    assert await title_after(agent, GO | {"type": "hover"}) == "done"

import base64
import struct

import pytest

from tests.support.site import Reply
from tests.support.waiting import until

HIT = 'onclick="self.hits = [...(self.hits ?? []), event.isTrusted && this.textContent]"'


async def test_typing_sends_real_keys_in_any_script_and_reports_the_real_value(agent):
    await agent.open("""<input aria-label=Name value=Dr. onkeydown="self.keys = (self.keys ?? 0) + event.isTrusted">
        <input aria-label=Mail type=email value=a@b><input aria-label=Code maxlength=3><input aria-label=Secret type=password>
        <input aria-label=Digits oninput="value = value.replace(/\\D/g, '')"><textarea aria-label=Essay>old</textarea>
        <div contenteditable aria-label=Rich><p>One</p></div><input type=date aria-label=Day><input aria-label=Fixed readonly>""")
    assert await agent.type("Name", " Žöe 李🙂") == {"value": "Dr. Žöe 李🙂"}
    assert await agent.evaluate("keys") == 7
    assert await agent.type("Mail", ".c") == {"value": "a@b.c"}
    cut = await agent.type("Code", "12345")
    assert (cut["value"], cut["truncated"], "maxlength" in cut["warning"]) == ("123", True, True)
    assert await agent.type("Secret", "hunter2") == {"length": 7}
    assert (await agent.type("Digits", "a1"))["warning"]
    assert await agent.type("Essay", "a\tb\n" * 200, clear=True) == {"value": "a\tb\n" * 200}
    assert await agent.type("Rich", " two") == {"value": "One two"}
    assert await agent.type("Rich", "", clear=True) == {"value": ""}
    assert await agent.type("Day", "2026-12-31") == {"value": "2026-12-31"}
    for name in ("Day", "Fixed"):
        assert (
            await agent.attempt(type="type", selector=agent.ref(name), text="soon")
        ).code == "not_actionable"


async def test_typing_follows_the_boxes_of_a_code_but_not_a_thief(agent):
    box = "<input aria-label=Digit maxlength=1 size=1 oninput='nextSibling?.focus()'>"
    await agent.open(f"""<p id=code>{box * 3}</p><input aria-label=Secret type=password oninput="value[1] && chat.focus()">
        <input id=chat>""")
    await agent.type("Digit", "123")
    assert await agent.evaluate("[...code.children].map((box) => box.value)") == ["1", "2", "3"]
    assert (
        await agent.attempt(type="type", selector=agent.ref("Secret"), text="hunter2")
    ).code == "focus_lost"
    assert await agent.evaluate("chat.value") == ""


async def test_select_makes_one_trusted_change(agent):
    await agent.open("""<select aria-label=Size onchange="self.heard = [...(self.heard ?? []), event.isTrusted && value]">
        <option value=s>Small<option disabled>Gone<option value=l>Large<option value=x>Larger</select>
        <select aria-label=Many multiple><option>a<option>b<option>c</select>""")
    for wanted, label in (("Large", "Large"), ("s", "Small")):
        assert (await agent.do(type="select", selector=agent.ref("Size"), value=wanted))["value"] == label
    assert await agent.evaluate("heard") == ["l", "s"]
    assert (await agent.do(type="select", selector=agent.ref("Many"), values=["a", "c"]))["values"] == [
        "a",
        "c",
    ]
    missing = await agent.attempt(type="select", selector=agent.ref("Size"), value="Huge")
    assert '"Larger"' in missing.error


async def test_a_click_finds_a_point_that_hits_and_avoids_inner_controls(agent):
    await agent.open(f"""<div style="position:relative"><button {HIT} style="width:200px">Half</button>
        <div style="position:absolute;inset:0;width:150px"></div></div>
        <div {HIT} style="cursor:pointer;width:300px;text-align:center">Card<br><button onclick="self.wrong = 1">Remove</button><br>&nbsp;</div>
        <label><input type=checkbox hidden>I <a href=/terms>accept all of the terms</a> here</label>
        <button {HIT} id=late disabled>Late</button><p style="height:3000px"></p>
        <button {HIT} onmouseenter="style.marginLeft = '400px'">Shy</button>""")
    await agent.click("Half")
    await agent.click("Card Remove")
    assert await agent.click("I accept all of the terms here") == {"checked": True}
    assert "disabled" in (await agent.attempt(type="click", selector="#late", timeout=100)).error
    await agent.evaluate("setTimeout(() => (late.disabled = false), 300)")
    await agent.click("Late")
    await agent.click("Shy")
    assert await agent.evaluate("[hits.map((hit) => hit.slice(0, 4)), self.wrong]") == [
        ["Half", "Card", "Late", "Shy"],
        None,
    ]
    assert (await agent.attempt(type="click", selector="button")).code == "ambiguous_selector"
    assert (await agent.attempt(type="click", selector="#none", timeout=0)).code == "selector_not_found"
    assert (await agent.attempt(type="click", selector="[[")).code == "invalid_request"


async def test_a_cover_that_appears_at_the_last_moment_takes_no_click(agent):
    await agent.open(f"""<button {HIT}>Pay</button><div id=ad {HIT} hidden style="position:fixed;inset:0">Offer</div>
        <script>addEventListener("pointerdown", () => (ad.hidden = false), true)</script>""")
    refused = await agent.attempt(type="click", selector=agent.ref("Pay"))
    assert (refused.code, '<div id="ad"> "Offer"' in refused.error) == ("covered", True)
    assert await agent.evaluate("self.hits") is None


@pytest.mark.parametrize(
    "style",
    [
        "padding:40px;border:9px solid",
        "transform:scale(.5) rotate(30deg)",
        "zoom:.6;margin-top:2000px",
        "scale:-1 1",
    ],
)
async def test_a_click_goes_through_a_frame_however_it_is_drawn(agent, site, style):
    buttons = "".join(f"<button onclick='parent.postMessage({n}, `*`)'>B{n}</button>" for n in range(30))
    await agent.open(f"""<iframe style="{style}" src={site.add("/inner", buttons, "b.test")}></iframe>
        <script>onmessage = (event) => (document.title = event.data)</script>""")
    await agent.click("B17")
    await until(lambda: agent.evaluate("document.title"))
    assert await agent.evaluate("document.title") == "17"
    await agent.evaluate(
        "document.body.insertAdjacentHTML('beforeend', '<div style=position:fixed;inset:0>Veil</div>')"
    )
    assert "Veil" in (await agent.attempt(type="click", selector=agent.ref("B3"))).error


async def test_a_frame_that_may_run_no_script_can_be_used(agent):
    await agent.open("<iframe sandbox srcdoc='<input aria-label=Name>'></iframe>")
    assert await agent.type("Name", "Ann") == {"value": "Ann"}


async def test_replies_state_navigations_tabs_and_downloads(agent, site):
    site.add("/report", Reply("1,2", headers={"Content-Disposition": "attachment; filename=report.csv"}))
    site.add("/gone", Reply("<title>Gone</title><button onclick=window.close()>Close</button>", 410))
    await agent.open("""<a href=/report>Get</a> <button onclick="window.open('/gone')">Pop</button>
        <form action=/gone><input aria-label=Find name=q></form>""")
    start = agent.snapshot.url
    assert (await agent.click("Get"))["downloads"] == ["report.csv"]
    (popup,) = (await agent.click("Pop"))["newTabs"]
    await agent.look()
    assert (agent.snapshot.url, agent.snapshot.tabs[-1].id) == (start, popup["id"])
    await agent.do(type="tab", tab=popup["id"])
    await agent.do(type="wait", text="Close")
    await agent.look()
    assert (await agent.click("Close"))["tabClosed"]
    await agent.look()
    acted = await agent.act({"type": "press", "key": "Enter", "selector": agent.ref("Find")})
    assert acted.outcomes[0].result == {
        "navigation": {"url": site.url("/gone?q="), "sameDocument": False, "httpStatus": 410}
    }
    assert (acted.title, acted.http_status) == ("Gone", 410)
    assert (await agent.do(type="back"))["navigation"]["url"] == start
    assert (await agent.attempt(type="tab", tab="none")).code == "tab_not_found"


async def test_dialogs_wait_for_their_answer(agent, site):
    await agent.open("""<button onclick="document.title = prompt('Name?') + confirm('Sure?')">Ask</button>
        <a href=/>Leave</a><script>onbeforeunload = () => true</script>""")
    ask, leave = agent.ref("Ask"), agent.ref("Leave")
    assert await agent.click("Ask") == {"dialog": {"type": "prompt", "message": "Name?", "open": True}}
    acted = await agent.act({"type": "click", "selector": ask})
    assert (acted.outcomes[0].code, acted.snapshot.dialog.message) == ("dialog_open", "Name?")
    assert (await agent.do(type="dialog", accept=True, text="Ann"))["dialog"]["message"] == "Sure?"
    assert (await agent.act({"type": "dialog", "accept": False})).title == "Annfalse"
    assert (await agent.attempt(type="dialog")).code == "no_dialog"
    assert (await agent.do(type="click", selector=leave))["dialog"]["type"] == "beforeunload"
    assert (await agent.do(type="dialog"))["navigation"]["url"] == site.url()


async def test_every_navigation_is_checked(agent, site):
    site.add("/robots.txt", "User-agent: *\nDisallow: /private")
    site.add("/bounce", Reply(status=302, headers={"Location": "/private"}))
    closed = {
        "robots_disallowed": site.url("/bounce"),
        "host_blocked": site.url(host="www.blocked.test"),
        "address_blocked": f"https://127.0.0.2:{site.port}/",
    }
    await agent.open("".join(f"<a href={url}>{code}</a> " for code, url in closed.items()))
    for code, url in closed.items():
        for action in ({"type": "navigate", "url": url}, {"type": "click", "selector": agent.ref(code)}):
            acted = await agent.act(action)
            assert (acted.outcomes[0].code, acted.url) == (code, agent.snapshot.url)
    assert (await agent.attempt(type="navigate", url="file:///etc/passwd")).code == "invalid_request"
    assert not site.seen("/private")
    assert (
        await agent.act({"type": "navigate", "url": site.url("/bounce")}, respect_robots=False)
    ).url == site.url("/private")


async def test_hover_scroll_wait_and_drag(agent):
    await agent.open("""<style>#menu:hover a { display: block !important }</style>
        <div id=menu style="cursor:pointer">Menu<a href=#x style="display:none">Item</a></div>
        <div draggable=true ondragstart="event.dataTransfer.setData('text', 'card')">Card</div>
        <input type=range aria-label=Level value=50 id=level>
        <div id=pane style="height:80px;overflow:auto"><p style="height:900px"></p></div><p style="height:2000px"></p>
        <div id=bin ondragover="event.preventDefault()" ondrop="textContent = 'Got ' + event.dataTransfer.getData('text')">Bin</div>""")
    await agent.do(type="hover", selector=agent.ref("Menu"))
    assert '"Item"' in await agent.look()
    await agent.do(type="hover", selector="#pane")
    await agent.look()
    await agent.do(type="drag", selector=agent.ref("Level"), by={"x": 300, "y": 0})
    await agent.do(type="drag", selector=agent.ref("Card"), to="#bin")
    await agent.do(type="wait", text="Got card")
    assert (await agent.do(type="scroll", selector="#pane", distance=70, smooth=True))["y"] == 70
    assert (await agent.do(type="scroll", y=300))["y"] == 300
    assert (await agent.do(type="scroll", direction="up"))["y"] == 200
    assert await agent.evaluate("setTimeout(() => bin.remove(), 200); return level.value") == "100"
    await agent.do(type="wait", selector="#bin", condition="hidden")
    assert (await agent.attempt(type="wait", text="Never", timeout=50)).code == "wait_timeout"


async def test_uploads_pictures_and_scripts(agent):
    await agent.open("""<input type=file id=f hidden><label for=f>Attach</label><p style="height:2000px"></p>
        <div id=box style="width:120px;height:40px"></div>""")
    path = await agent.give("a.txt", "text")
    assert await agent.do(type="upload", files=[path], selector=agent.ref("Attach")) == {"files": ["a.txt"]}
    assert await agent.evaluate("f.files[0].text()") == "text"
    assert (await agent.attempt(type="upload", files=["/etc/passwd"], selector="#f")).code == "not_found"
    shots = await agent.act(
        {"type": "screenshot", "selector": "#box"}, {"type": "screenshot", "fullPage": True}
    )
    box, page = (struct.unpack(">II", base64.b64decode(shot.data)[16:24]) for shot in shots.screenshots)
    assert (box, page[1] > 2000) == ((120, 40), True)
    assert (
        await agent.attempt(type="executeJavaScript", script="return args[0] + 1", args=[1])
    ).js_result == 2
    for script in ("null.x", "for (;;);", "new Promise(() => {})"):
        assert (
            await agent.attempt(type="executeJavaScript", script=script, timeout=100)
        ).code == "script_error"


async def test_a_chain_stops_at_a_failure_and_a_navigation_frees_a_stuck_page(agent, site):
    await agent.open("<button>Fine</button>")
    steps = [{"type": "click", "selector": "@e0"}, {"type": "snapshot", "maxNodes": 1}]
    assert [outcome.success for outcome in (await agent.act(*steps)).outcomes] == [False]
    assert '"Fine"' in (await agent.act(*steps, continue_on_error=True)).outcomes[1].result["tree"]
    agent.browser.tabs.all()[-1].channel.post("Runtime.evaluate", {"expression": "for (;;);"})
    assert (await agent.act({"type": "navigate", "url": site.url()})).title == "Home"

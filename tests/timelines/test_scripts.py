"""The exported Playwright scripts, run against the site that the session used."""

import asyncio
import json
import os
import sys
from pathlib import Path

from tests.support.node import TSX
from tests.support.site import Reply

ROOT = Path(__file__).parents[2]
PASSWORD = "tangerine-4711"
AWKWARD = """Say "hi" \\ `${process.exit(3)}` {1} \u2028 */ é😀"""
SIGN_IN = """<form method=post action=/in><label>User <input name=user></label>
<label>Password <input name=password type=password></label><button>Sign in</button></form>"""
DESK = """<script>var tell = (what) => fetch("/tell", {method: "POST", body: JSON.stringify(what)})</script>
<label>Size <select onchange="tell(this.value)"><option value=2>1<option value=3>2</select></label>
<label><input type=checkbox checked onchange="tell(this.checked)"> Gift</label>
<textarea aria-label=Note></textarea>
<button onclick="tell(document.querySelector('textarea').value)">Save</button>
<button onclick="tell('first')">Add</button> <button onclick="tell('second')">Add</button>
<button onclick="tell([confirm('Sure?'), prompt('Why?')])">Delete "it" \\ `${1}`</button>
<label>Receipt <input type=file onchange="tell([this.files[0].name, this.files[0].size])"></label>
<details ontoggle="tell('more')"><summary>More</summary></details>
<iframe src="%s"></iframe> <button onclick="window.open('/popup')">Choose</button> <a href=/done>Finish</a>"""
CARD = """<button onclick="fetch('/tell', {method: 'POST', body: '&quot;framed&quot;'})">Add</button>"""
POPUP = """<button onclick="opener.tell('chosen').then(() => window.close())">This one</button>"""


async def use_the_site(page, site, receipt):
    await page.goto(site.url("/start"))
    await page.get_by_label("User").fill("ada")
    await page.get_by_label("Password").fill(PASSWORD)
    await page.keyboard.press("Enter")
    await page.wait_for_url("**/desk/*")
    await page.get_by_label("Note").fill(AWKWARD)

    def answer(dialog):
        return dialog.dismiss() if dialog.type == "confirm" else dialog.accept("Too dear")

    page.on("dialog", answer)
    for act in (
        lambda: page.get_by_text("Save").click(),
        lambda: page.get_by_label("Size").select_option("3"),
        lambda: page.get_by_text("Gift").click(),
        lambda: page.get_by_text("Add").last.click(),
        lambda: page.get_by_text("Delete").click(),
        lambda: page.get_by_label("Receipt").set_input_files(receipt),
        lambda: page.get_by_text("More").click(),
        lambda: page.frame_locator("iframe").get_by_text("Add").click(),
    ):
        async with page.expect_response("**/tell"):
            await act()
    async with page.expect_popup() as opened:
        await page.get_by_text("Choose", exact=True).click()
    popup = await opened.value
    async with popup.expect_event("close"):
        await popup.get_by_text("This one").click()
    await page.get_by_text("Finish").click()
    await page.wait_for_url("**/done")
    await (await page.context.new_page()).goto(site.url("/other"))


def what_the_site_saw(site):
    seen = [(each.path, each.body) for each in site.requests if each.path != "/favicon.ico"]
    site.requests.clear()
    return [(path.rstrip("0123456789"), body) for path, body in seen]


async def test_both_scripts_do_what_the_session_did(http, site, connect, tmp_path):
    orders = iter((101, 102, 103))
    site.pages |= {f"/desk/{number}": DESK % site.url("/card", "b.test") for number in (101, 102, 103)}
    site.pages |= {"/sign-in": SIGN_IN, "/card": CARD, "/popup": POPUP, "/tell": "", "/done": "Done"}
    site.pages["/other"] = "Other"
    site.pages["/start"] = Reply(status=302, headers={"Location": "/sign-in"})
    site.pages["/in"] = lambda _: Reply(status=303, headers={"Location": f"/desk/{next(orders)}"})
    (tmp_path / "receipt.txt").write_text("Paid")

    async def new_session():
        return (await http.post("/v1/sessions", json={"tabyard": {"kind": "shell"}})).json()

    session = await new_session()
    await use_the_site(await connect(session["websocketUrl"]), site, tmp_path / "receipt.txt")
    await http.post(f"/v1/sessions/{session['id']}/release")
    expected = what_the_site_saw(site)
    told = [json.loads(body) for path, body in expected if path == "/tell"]
    assert told[:5] == [AWKWARD, "3", False, "second", [False, "Too dear"]]
    assert told[5:] == [["receipt.txt", 4], "more", "framed", "chosen"]

    (tmp_path / "node_modules").symlink_to(ROOT / "node_modules")
    for language, name, runner in (("python", "again.py", [sys.executable]), ("typescript", "again.ts", TSX)):
        path = f"/v1/sessions/{session['id']}/timeline/export?format=playwright-{language}"
        script = (await http.get(path)).raise_for_status().text
        assert PASSWORD not in script
        assert script.count(".goto(") == 2, script
        (tmp_path / name).write_text(script)
        again = await new_session()
        settings = {"CDP_URL": again["websocketUrl"], "SECRET_PASSWORD": PASSWORD}
        process = await asyncio.create_subprocess_exec(*runner, name, cwd=tmp_path, env=os.environ | settings)
        assert await process.wait() == 0, script
        assert what_the_site_saw(site) == expected, script
        await http.post(f"/v1/sessions/{again['id']}/release")

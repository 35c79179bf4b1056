"""No secret that goes through a browser is left in its timeline or its recording."""

from tests.support.credentials import store, typing
from tests.support.recordings import events_of
from tests.support.sessions import act, create, release
from tests.support.tools import ToolClient

PAGE = """<form action=/done><p><input id=a type=password></p><p><input id=b type=password></p>
<input id=c style="-webkit-text-security: disc"><input id=d name=n type=password>
<p><input id=e type=password></p><input id=f autocomplete=one-time-code>
<p id=g><input maxlength=1><input maxlength=1><input maxlength=1><input maxlength=1></p>
<input id=h type=password><input id=i type=password><x-closed id=j></x-closed><input id=user name=user>
<button id=send>Send</button></form>
<button id=show onclick="for (const old of [a, b]) swap(old); e.type = 'text'">Show</button>
<script>
const inner = j.attachShadow({mode: "closed"}).appendChild(document.createElement("input"));
const swap = (old) => {
  const shown = Object.assign(document.createElement("input"), {className: old.id});
  shown.setAttribute("value", old.value);
  old.replaceWith(shown);
};
g.oninput = ({target}) => target.nextSibling?.focus();
onchange = oninput = ({target}) => {
  const fields = target.parentNode == g ? [...g.children] : [target == j ? inner : target];
  const value = fields.map((field) => field.value).join("");
  console.log("typed", value, {value});
  if (value.length < 4) return;
  sessionStorage[target.id] = value;
  fetch("/log?v=" + encodeURIComponent(value), {method: "POST", body: JSON.stringify([value, btoa(value)])});
};
</script>"""
DONE = """<h1>Order 47215</h1><script>
for (const value of Object.values(sessionStorage)) {
  document.body.appendChild(document.createElement("p")).append(value);
  console.error(new Error(value));
}
</script>"""
SECRETS = {
    "swapped": "Swp7q",
    "swapped before typing": "Bfr8w & é",
    "hidden by its style": "Sty9e-x",
    "PIN": "4721",
    "with a changed type": "Typ3r-long",
    "code": "918273",
    "code in boxes": "Z6K4",
    "set by a script": "Scr1pt-set",
    "credential": "Crd5t-given",
    "in a closed root": "Cls2d-root",
    "in an address": "Adr4s-token",
    "in a prompt": "Prm6t-asked",
}


async def test_no_secret_is_kept_however_it_was_entered_or_repeated(http, site, connect):
    site.pages |= {"/done": DONE, "/log": lambda asked: asked.body}
    credential = await store(http, site.origin(), SECRETS["credential"])
    options = {"record": True, "timelineBodies": True, "kind": "shell", "credentialIds": [credential]}
    session = await create(http, tabyard=options)
    page = await connect(session["websocketUrl"])
    await page.goto(site.add("/form", PAGE) + "?access_token=" + SECRETS["in an address"])
    await page.fill("#user", "visible-name")
    await page.fill("#a", SECRETS["swapped"])
    await page.click("#show")
    for selector, name in {
        ".b": "swapped before typing",
        "#c": "hidden by its style",
        "#d": "PIN",
        "#e": "with a changed type",
        "#f": "code",
        "#g input": "code in boxes",
        "#j": "in a closed root",
    }.items():
        await page.locator(selector).first.click()
        await page.keyboard.type(SECRETS[name])
    await page.evaluate("(text) => { h.value = sessionStorage.h = text }", SECRETS["set by a script"])
    await ToolClient(http).session("act", session["id"], actions=[typing(credential, "#i")])
    page.on("dialog", lambda dialog: dialog.accept(SECRETS["in a prompt"]))
    await page.evaluate("sessionStorage.asked = prompt('Your password?')")
    await page.click("#send")
    await page.click("h1")
    await page.context.browser.close()
    await act(http, session, "hibernate")
    await act(http, session, "resume")
    await (await connect(session["websocketUrl"])).click("h1")
    await release(http, session)

    assert [asked.query for asked in site.seen("/done")] == ["n=4721&user=visible-name"] * 2
    timeline = (await http.get(f"/v1/sessions/{session['id']}/timeline", params={"limit": 1000})).json()
    assert not timeline["hasMore"]
    for events in (timeline["events"], await events_of(http, session)):
        texts = "\n".join(texts_in(events))
        assert texts.count("Order 47215") >= 2
        assert "n=********&user=visible-name" in texts
        texts = texts.replace("Order 47215", "").replace(str(site.port), "")
        assert [name for name, secret in SECRETS.items() if secret[:4] in texts] == []
    logged = {each["text"][6:14] for each in timeline["events"] if each["text"].startswith("typed")}
    assert logged == {"visible-", "********"}


def texts_in(value):
    if isinstance(value, dict):
        value = [part for name, part in value.items() if name not in ("id", "time", "tabId")]
    if isinstance(value, list):
        return [text for part in value for text in texts_in(part)]
    return [value] if isinstance(value, str) else []

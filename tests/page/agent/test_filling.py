"""`fill`, and keys at the focus. The editors here are reduced from the real ones that each is named after."""

CODE = "if dry:\n    water('<é>')\n\nrest()\n"
EDITORS = """<style>[contenteditable] { white-space: pre-wrap }</style>
<div id=prose contenteditable><p>old</p></div>
<div id=code style="position:relative;height:60px"><textarea style="position:absolute;width:1px;height:1px;padding:0;border:0"
  aria-label=Code></textarea><pre style="cursor:text;position:absolute;inset:0;margin:0">old</pre></div>
<script>
// Like ProseMirror or Draft.js, it makes each edit itself. Enter sends the message.
prose.onkeydown = (event) => void (event.key === "Enter" && (document.title = "sent"));
prose.onbeforeinput = (event) => event.preventDefault();
prose.onpaste = (event) => {
  event.preventDefault();
  const lines = event.clipboardData.getData("text/plain").split("\\n");
  prose.replaceChildren(...lines.map((line) => Object.assign(document.createElement("p"), { innerText: line || "\\n" })));
};
// Like Monaco or CodeMirror 5, it keeps its own text and selection, and draws only a part.
var [text, all, keys] = ["old", false, code.firstChild];
const put = (given) => ([text, all] = [(all ? "" : text) + given, false], (code.lastChild.textContent = text.slice(0, 5)));
code.onmousedown = (event) => (event.preventDefault(), keys.focus());
keys.onkeydown = ({ key, ctrlKey }) => void (key === "Backspace" ? put("") : ctrlKey && (all = key === "a"));
keys.onpaste = (event) => (event.preventDefault(), put(event.clipboardData.getData("text/plain")));
keys.oncopy = (event) => event.clipboardData.setData("text/plain", all ? text : "");
</script>"""


async def fill(agent, selector, text):
    return await agent.attempt(type="fill", selector=selector, text=text)


async def test_fill_leaves_a_field_with_exactly_the_text_and_sends_no_key(agent):
    await agent.open("""<title>unsent</title><body onkeydown="event.key === 'Enter' && (document.title = 'sent')">
        <input id=a value=old oninput="self.heard = event.isTrusted"><textarea id=b>old</textarea>
        <div id=c contenteditable><p>old <a href=/>link</a></p></div><input id=d type=number value=1>
        <input id=e type=date><input id=f type=password><iframe srcdoc="<body id=g contenteditable>old"></iframe>""")
    wanted = {"#a": " Žöe 🙂", "#b": CODE, "#c": CODE, "#d": "-1.5", "#e": "2026-12-31", "#g": "a\nb"}
    for selector, text in wanted.items():
        result = (await fill(agent, selector, text)).result
        assert (result.pop("value").replace("\xa0", " "), result) == (text, {})
    assert (await fill(agent, "#f", "hunter2")).result == {"length": 7}
    assert await agent.evaluate("[document.title, heard, b.value]") == ["unsent", True, CODE]
    for selector in ("#a", "#c"):
        assert (await fill(agent, selector, "")).result == {"value": ""}


async def test_fill_fails_with_what_the_field_holds(agent):
    await agent.open("""<input id=a maxlength=3><input id=b oninput="setTimeout(() => (value = 'mine'))">
        <input id=c type=password maxlength=3><input id=d value=kept><input id=e readonly><input id=f oninput="this.remove()">""")
    cut, undone, secret = [await fill(agent, selector, "hunter2") for selector in ("#a", "#b", "#c")]
    assert {each.code for each in (cut, undone, secret)} == {"text_not_kept"}
    assert cut.error.endswith('maxlength is 3. It holds "hun".')
    assert undone.result == {"value": "mine"}
    assert "hun" not in secret.model_dump_json()
    assert "line break" in (await fill(agent, "#d", "a\nb")).error
    assert await agent.evaluate("d.value") == "kept"
    assert "read-only" in (await fill(agent, "#e", "a")).error
    assert (await fill(agent, "#f", "a")).result["verified"] is False


async def test_fill_pastes_into_editors_and_says_when_it_cannot_check(agent):
    await agent.open(EDITORS)
    for selector in ("#prose", "#code"):
        assert (await fill(agent, selector, CODE)).result == {"value": CODE}
    assert await agent.evaluate("[document.title, text, all]") == ["", CODE, False]
    assert (await fill(agent, "#code", "")).result == {"value": ""}
    await agent.evaluate("keys.oncopy = null")
    assert (await fill(agent, "#code", CODE)).result["verified"] is False


async def test_keys_go_to_the_focus_in_any_frame(agent, site):
    inner = site.add("/inner", "<input aria-label=Name value=ad>", "b.test")
    await agent.open(f"<button>Go</button><iframe src={inner}></iframe>")
    await agent.click("Go")
    refused = await agent.attempt(type="type", text="a b")
    assert (refused.code, '<button> "Go"' in refused.error) == ("not_actionable", True)
    assert "takes no text" in (await agent.do(type="press", key="a"))["warning"]
    await agent.click("Name")
    await agent.do(type="press", key="ArrowLeft")
    assert await agent.do(type="type", text="bc") == {"value": "abcd"}
    assert await agent.do(type="fill", text="new") == {"value": "new"}

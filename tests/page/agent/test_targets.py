"""Targets by role, name and text, and what a refusal offers in their place."""

import pytest
from pydantic import ValidationError

from tabyard.core.errors import TabyardError
from tabyard.page.logins.concealer import Concealer
from tabyard.page.logins.rules import check_action
from tests.page.agent.conftest import ACTIONS

NOTES_CLICKS = "<script>addEventListener('click', (e) => (document.title = e.composedPath()[0].id))</script>"
ROWS = """<table><tr><td>Ada<td><button id=ada>Delete</button><tr><td>Bob<td><button id=bob>Delete</button>
</table>"""


async def clicked(agent, **target):
    acted = await agent.act({"type": "click", **target})
    assert acted.outcomes[0].success, acted.outcomes[0].error
    return acted.title


async def refusal(agent, **action):
    outcome = await agent.attempt(**{"type": "click", "timeout": 0} | action)
    return outcome.code, [line.partition(" ")[2] for line in outcome.candidates or ()]


@pytest.mark.parametrize(
    ("action", "complaint"),
    [
        ({"type": "click", "selector": "a", "name": "Save"}, "not both"),
        ({"type": "click", "selector": "a", "within": "@e1"}, "not both"),
        ({"type": "click", "within": "@e1"}, "give a role, a name or a text"),
        ({"type": "click", "selector": {}}, "give a role, a name or a text"),
        ({"type": "click", "name": " "}, "at least 1 character"),
        ({"type": "select", "value": "a"}, r"selector\s+Field required"),
    ],
)
def test_a_target_that_is_unclear_is_refused(action, complaint):
    with pytest.raises(ValidationError, match=complaint):
        ACTIONS.validate_python([action])


@pytest.mark.parametrize(
    "action",
    [
        {"type": "click", "role": "button", "within": "form:has([value^=a])"},
        {"type": "wait", "selector": {"text": "a", "within": "form:has([value^=a])"}},
        {"type": "drag", "selector": "@e1", "to": {"text": "a", "within": "form:has([value^=a])"}},
        {"type": "scroll", "toElement": {"text": "a", "within": "form:has([value^=a])"}},
    ],
)
def test_within_cannot_spell_out_a_password(action):
    with pytest.raises(TabyardError, match="part of a value"):
        check_action(ACTIONS.validate_python([action])[0])


async def test_nor_can_a_name_or_a_text(agent, monkeypatch):
    await agent.open("<p>Your word is hunter22</p><input aria-label=Word value=hunter22>")
    monkeypatch.setattr(agent.driver._vault, "concealer", Concealer(["hunter22"]))
    right, wrong = [await refusal(agent, text=guess) for guess in ("Your word is hu", "Your word is xy")]
    assert right[0] == wrong[0] == "selector_not_found"
    assert not any("Your word" in line for line in right[1] + wrong[1])
    assert (await refusal(agent, role="textbox", text="hunter22"))[0] == "selector_not_found"


async def test_the_best_visible_match_is_taken(agent):
    await agent.open(
        f"""{NOTES_CLICKS}<h1>Save</h1><button id=draft>Save draft</button><button id=save>Save</button>
        <button hidden>Save</button><button id=off>Unsubscribe</button><button>Invoice 42</button>
        <p>Read <span id=terms>the terms</span> before <span id=go>you go on</span></p>{ROWS}
        <button>City</button><input aria-label=City id=city>"""
    )
    assert await clicked(agent, role="Button", name=" SAVE ") == "save"
    assert await clicked(agent, text="the  terms") == "terms"
    assert await clicked(agent, text="Save") == "save"
    assert await clicked(agent, name="Delete", within="tr:nth-child(2)") == "bob"
    assert (
        await clicked(agent, selector={"name": "Delete", "within": {"role": "row", "name": "Ada"}}) == "ada"
    )
    assert '[button] "Save draft"' in (await agent.do(type="click", name="draft"))["matched"]
    assert (await agent.do(type="type", name="City", text="Oslo"))["value"] == "Oslo"
    for name in ("Subscribe", "Invoice 4"):
        assert (await refusal(agent, name=name))[0] == "selector_not_found"


async def test_targets_are_awaited_in_frames_and_shadow_roots(agent, site):
    inner = site.add("/inner", "<button onclick='this.textContent = `Paid`'>Pay</button>")
    await agent.open(
        f"""<iframe src={inner.replace("127.0.0.1", "localhost")}></iframe><div id=host></div>
        <button onclick="setTimeout(() => (host.attachShadow({{mode: 'closed'}}).innerHTML =
        '<button onclick=this.remove()>Late</button>'), 400)">Start</button>"""
    )
    await agent.do(type="click", role="button", name="Pay")
    await agent.do(type="wait", role="button", name="Paid")
    await agent.do(type="click", text="Start")
    await agent.do(type="click", role="button", name="Late")
    await agent.do(type="wait", name="Late", condition="hidden")


@pytest.mark.parametrize(
    "modal",
    [
        "<dialog id=box>{}</dialog><script>box.showModal()</script>",
        "<div style='position: fixed; inset: 0; z-index: 1'></div>"
        "<div style='position: fixed; top: 40%; z-index: 2'>{}</div>",
    ],
)
async def test_what_a_modal_covers_loses_and_its_controls_are_offered(agent, modal):
    await agent.open(
        f"{NOTES_CLICKS}<button>Delete</button><button>Help</button><p style='height: 2000px'></p>"
        f"<button>Delete</button>{modal.format('<button id=inner>Delete</button>')}"
    )
    assert await clicked(agent, role="button", name="Delete") == "inner"
    code, [line] = await refusal(agent, name="Help")
    assert code == "covered" and line.startswith('[button] "Delete"')


@pytest.mark.parametrize("target", [{"role": "button", "name": "Delete"}, {"selector": "td button"}])
async def test_several_matches_are_refused_with_refs_that_work(agent, site, target):
    await agent.do(type="navigate", url=site.add("/rows", NOTES_CLICKS + ROWS))
    outcome = (await agent.act({"type": "click", **target}, look_on_error=False)).outcomes[0]
    [ada, bob] = [line.partition(" ") for line in outcome.candidates]
    assert outcome.code == "ambiguous_selector" and f"({ada[0]}, {bob[0]})" in outcome.error
    assert bob[2] == '[button] "Delete" near="Bob"'
    assert await clicked(agent, selector=bob[0]) == "bob"


async def test_a_refusal_shows_what_comes_nearest(agent):
    page = f"""<a href=/x>Settings</a><button id=checkout>Pay now</button><p>Order was placed</p>{ROWS}
        <form><input aria-label=Town value=Oslo><input aria-label=Email required>
        <button disabled>Send</button></form>"""
    await agent.open(page)
    bobs = agent.ref("Delete", 1)

    async def nearest(**action):
        code, lines = await refusal(agent, **action)
        return code, lines[0].partition(" near=")[0]

    assert await nearest(role="button", name="Setings") == ("selector_not_found", '[link] "Settings"')
    assert await nearest(selector="#check-out") == ("selector_not_found", '[button] "Pay now"')
    assert await nearest(type="wait", text="Order placed") == ("wait_timeout", '[text] "Order was placed"')
    code, lines = await refusal(agent, name="Send")
    assert (code, [line.split('"')[1] for line in lines]) == ("not_actionable", ["Send", "Email"])
    await agent.open(page)
    code, lines = await refusal(agent, selector=bobs)
    assert (code, lines[0]) == ("stale_ref", '[button] "Delete" near="Bob"')


async def test_a_drawn_dropdown_is_known_by_its_words_and_not_by_those_of_its_list(agent):
    await agent.open(
        f"""{NOTES_CLICKS}<div id=labels role=combobox tabindex=0 aria-expanded=true>Labels
        <div role=listbox style="position: absolute"><div id=bug role=option>Bug</div></div></div>
        <p style="margin-top: 50px"><input role=combobox value=Typed><div role=combobox contenteditable>Written</div>"""
    )

    assert '[combobox] "" value="Labels" expanded' in await agent.look()
    assert await clicked(agent, text="Labels") == "labels"
    assert await clicked(agent, text="Bug") == "bug"
    assert any('value="Labels"' in line for line in (await refusal(agent, role="menu", name="Labels"))[1])
    assert [(await refusal(agent, text=each))[0] for each in ("Typed", "Written")] == [
        "selector_not_found"
    ] * 2


async def test_controls_that_share_a_label_are_told_apart_by_their_words(agent):
    headings = "".join(f"<button aria-label=Heading data-level={level}></button>" for level in (1, 2))
    await agent.open(
        f"""<style>[data-level]::after {{ content: attr(data-level) }}</style>
        <div role=toolbar>{headings}<button aria-label=Close>x</button><button aria-label=Close>x</button></div>"""
    )

    assert [line.partition("] ")[2] for line in (await agent.look()).splitlines() if "[button]" in line] == [
        '"Heading" text="1"',
        '"Heading" text="2"',
        '"Close"',
        '"Close"',
    ]

"""Carries out actions on fields: keys, text and options."""

import asyncio

from tabyard.cdp import Json
from tabyard.core.actions import Locator, Press, Select, Type
from tabyard.core.logins import Login
from tabyard.page.agent.action_context import ActionContext, Result
from tabyard.page.agent.aiming import next_frame
from tabyard.page.agent.probe import Element
from tabyard.page.agent.refusals import FOCUS_LOST, NOT_ACTIONABLE
from tabyard.page.agent.sliding import slide
from tabyard.page.input import deliver
from tabyard.page.keys import key_for, parse_chord
from tabyard.page.logins.entering import check_field, enter
from tabyard.page.logins.vault import CREDENTIAL_REFUSED, Part

_MAX_KEYSTROKES = 500
"""Longer text is inserted like a paste, apart from its end."""
MAX_ECHO = 2000
_EDITOR_SECONDS = 0.12
"""Some editors catch up with the selection only ten times a second."""


async def type_text(context: ActionContext, action: Type) -> None:
    if named := context.vault.named_by(action.text):
        await type_credential(context, action.selector, *named)
        return
    element, kind = await find_field(context, action.selector)
    if kind == "picked" and await element.call("sliderLevel") is not None:
        await slide(context, element, action.text)
        return
    text = action.text.replace("\r\n", "\n")
    if kind == "picked":
        await set_picked(context, element, text)
    else:
        if action.selector:
            await context.aim(element).press(lambda: context.pointer.click(context.tab))
        field = await begin_typing(element, clear=action.clear, stay=not action.selector)
        context.sent_input = True
        if field.get("relaysKeys") and (action.clear or action.selector):
            await editing_key(context, element, "Control", "a" if action.clear else "End")
        if action.clear and field["hasText"]:
            await context.keyboard.press(context.tab, parse_chord(["Backspace"]))
        await _send_keys(context, element, text, action.delay / 1000)
    replaced = action.clear or kind == "picked"
    context.afterwards = lambda: _report_value(context, element, text, replaced=replaced)


async def find_field(context: ActionContext, selector: Locator | None) -> tuple[Element, str]:
    """The field that is named, or else the one with the focus, and whether it is `text` or `picked`."""
    element = await context.find(selector) if selector else await _field_at_focus(context)
    kind = await element.call("kindOf")
    if kind not in ("text", "picked"):
        instead = {"select": "select", "file": "upload", "files": "upload"}.get(kind, "click or press")
        raise NOT_ACTIONABLE(f"{element.label} takes no text. Use {instead}.")
    await context.touch(element)
    return element, kind


async def _at_focus(context: ActionContext) -> tuple[Element, bool]:
    """The element with the focus, in whichever frame, and whether it takes text."""
    probe = await context.probes.top(context.tab)
    while (found := await probe.call("atFocus"))["isFrame"]:
        probe = await context.probes.inside(Element(probe, found["id"]))
    if found["mayHide"]:
        found = await probe.call_uncovered("atFocus")
    return Element(probe, found["id"], found["sketch"]), found["takesText"]


async def _field_at_focus(context: ActionContext) -> Element:
    element, takes_text = await _at_focus(context)
    if not takes_text:
        raise NOT_ACTIONABLE(
            f"The focus is on {element.label}, which takes no text. Name a field, or click one."
        )
    return element


async def set_picked(context: ActionContext, element: Element, text: str) -> None:
    await context.aim(element).point(hover=False)
    await element.call("focusOn")
    context.sent_input = True
    _refuse_if(element, await element.call("setPicked", text))


async def begin_typing(element: Element, *, clear: bool, stay: bool = False) -> Json:
    field: Json = await element.call("beginTyping", "all" if clear else "stay" if stay else "end")
    _refuse_if(element, field.get("problem"))
    return field


async def editing_key(context: ActionContext, element: Element, *chord: str) -> None:
    """Presses a key that only serves the action, such as the one that selects all."""
    if chord[0] == "Control" and await element.probe.call("isMac"):
        chord = ("Meta", "ArrowDown" if chord[1] == "End" else chord[1])
    await element.probe.call("hideNextKey")
    await context.keyboard.press(context.tab, parse_chord([*chord]))
    await asyncio.gather(next_frame(element.probe), asyncio.sleep(_EDITOR_SECONDS))


def echo(value: str, *, secret: bool) -> Result:
    return {"length": len(value)} if secret else {"value": value[:MAX_ECHO]}


async def type_credential(context: ActionContext, selector: Locator | None, login: Login, part: Part) -> None:
    element = await context.find(selector) if selector else await _field_at_focus(context)
    await check_field(element, login, part, login.origin)
    await context.touch(element)
    await context.aim(element).press(lambda: context.pointer.click(context.tab))
    if login not in context.vault.logins.named:
        raise CREDENTIAL_REFUSED(f"{login.id} was changed or deleted meanwhile.")
    context.sent_input = True
    await enter(context.vault, element, login, part, login.origin)
    context.result |= {"credential": login.id, "typed": part}


async def _send_keys(context: ActionContext, element: Element, text: str, pause: float) -> None:
    pasted = text[:-10] if len(text) > _MAX_KEYSTROKES else ""
    for count, part in enumerate(filter(None, (pasted, *text[len(pasted) :]))):
        if not await element.probe.call("stillTyping"):
            raise FOCUS_LOST(f"The page moved the focus away from {element.label} after {count} keys.")
        if len(part) > 1 or part == "\t":  # The Tab key would leave the field.
            await deliver(context.tab, "Input.insertText", {"text": part})
        else:
            await context.keyboard.press(context.tab, [key_for(part)])
        await asyncio.sleep(pause)


async def _report_value(context: ActionContext, element: Element, text: str, *, replaced: bool) -> None:
    field = await element.call("fieldState")
    if (value := field.get("value")) is None:
        return
    typed, held = " ".join(text.split()), " ".join(value.split())
    is_kept = field["movedOn"] or (held == typed if replaced else typed in held)
    if field["relaysKeys"] and not is_kept:
        context.result["warning"] = "The editor may have changed the text as it was typed. fill checks it."
        return
    context.result |= echo(value, secret=field["secret"])
    if is_kept:
        return
    if (limit := field.get("maxLength")) and len(value.encode("utf-16-le")) // 2 >= limit - 1:
        context.result |= {
            "truncated": True,
            "warning": f"The field's maxlength of {limit} cut the text short.",
        }
    else:
        context.result["warning"] = "The field does not hold the text as it was typed."


async def press(context: ActionContext, action: Press) -> None:
    chord = parse_chord([*action.modifiers, action.key], "key")
    if action.selector:
        element = await context.find(action.selector)
        await context.aim(element).point(hover=False)
        if not await element.call("focusOn"):
            raise NOT_ACTIONABLE(f"{element.label} does not take the keyboard's focus.")
        await context.touch(element)
    elif len(chord) == 1 and (chord[0].text or "").strip():
        await _watch_character(context)
    context.sent_input = True
    await context.keyboard.press(context.tab, chord)


async def _watch_character(context: ActionContext) -> None:
    """A character outside a field is no failure, since it may be one of the page's shortcuts."""
    element, takes_text = await _at_focus(context)
    top = await context.probes.top(context.tab)
    before = await top.call("mutations")

    async def report() -> None:
        if not takes_text and element.probe is top and before == await top.call("mutations"):
            context.result["warning"] = (
                f"The focus is on {element.label}, which takes no text. No change was seen."
            )

    context.afterwards = report


async def select(context: ActionContext, action: Select) -> None:
    element = await context.find(action.selector)
    if await element.call("kindOf") != "select":
        raise NOT_ACTIONABLE(f"{element.label} is not a native select. Click it, and then click its option.")
    await context.aim(element).point(hover=False)
    found = await element.call("findOptions", action.values if action.value is None else [action.value])
    _refuse_if(element, found.get("problem"))
    await context.touch(element)
    indexes = found["indexes"]
    key = await element.call("chooseNeighbour", indexes[0]) if len(indexes) == 1 else None
    context.sent_input = True
    if key:
        await context.keyboard.press(context.tab, parse_chord([key]))
    elif key is None:
        await element.call("choose", indexes)

    async def report() -> None:
        chosen = await element.call("chosen")
        context.result["value"] = ", ".join(option["label"] for option in chosen)
        context.result["values"] = [option["value"] for option in chosen]
        if {option["index"] for option in chosen} != set(indexes):
            context.result["warning"] = "The page did not keep the choice."

    context.afterwards = report


def _refuse_if(element: Element, problem: str | None) -> None:
    if problem:
        raise NOT_ACTIONABLE(f"{element.label} cannot be filled: {problem}.")

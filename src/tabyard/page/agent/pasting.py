"""Carries out `fill`: replaces a field's text as a paste would, and checks what the field then holds."""

import dataclasses
import json

from tabyard.cdp import Json
from tabyard.core.actions import Fill
from tabyard.page.agent import filling
from tabyard.page.agent.action_context import ActionContext
from tabyard.page.agent.probe import Element, Probe
from tabyard.page.agent.refusals import FOCUS_LOST, NOT_ACTIONABLE, TEXT_NOT_KEPT
from tabyard.page.agent.sliding import slide
from tabyard.page.input import deliver

HOLDS = " It holds "
"""Begins the part of a failure that quotes the field."""
_MAX_QUOTED = 300
_UNCHECKED: Json = {"verified": False, "warning": "The field left the page before its text could be checked."}


async def fill(context: ActionContext, action: Fill) -> None:
    if named := context.vault.named_by(action.text):
        await filling.type_credential(context, action.selector, *named)
        return
    element, kind = await filling.find_field(context, action.selector)
    if await element.call("sliderLevel") is not None:
        await slide(context, element, action.text)
        return
    text = with_plain_breaks(action.text)
    if kind == "picked":
        await filling.set_picked(context, element, text)
        field = await element.probe.call("beginFilling")
    else:
        field = await _replace(context, element, text)
    context.result |= _UNCHECKED
    context.afterwards = lambda: _check(
        context, element, text, is_code=field["isCode"], picked=kind == "picked"
    )


async def _replace(context: ActionContext, element: Element, text: str) -> Json:
    probe, field_id = element.probe, await element.call("fieldOf")
    element = dataclasses.replace(element, id=field_id or element.id)
    aim = context.aim(element)
    await aim.point(hover=False)
    # A click could follow a link in the text, so it is kept for what opens its field only then.
    if not (field_id and await element.call("focusOn")):
        await aim.press(lambda: context.pointer.click(context.tab))
        context.sent_input = True
    old = await filling.begin_typing(element, clear=True)
    field: Json = await probe.call("beginFilling")
    if not field["takesText"]:
        raise NOT_ACTIONABLE(f"{element.label} has no text to replace. Use type, which sends it keys.")
    if field["oneLine"] and "\n" in text:
        raise NOT_ACTIONABLE(f"{element.label} holds one line, and the text has a line break.")
    context.sent_input = True
    if not field["isPlain"]:
        await filling.editing_key(context, element, "Control", "a")
    in_its_frame = [await owner.call("hasFocus") for owner in element.owners()]
    if not (all(in_its_frame) and await probe.call("stillTyping")):
        raise FOCUS_LOST(f"The page moved the focus away from {element.label}, so it was not filled.")
    if not text:
        if old["hasText"]:  # In an empty field, the key may remove a tag or a block.
            await filling.editing_key(context, element, "Backspace")
    elif field["isPlain"]:
        await deliver(context.tab, "Input.insertText", {"text": text})
    else:
        await paste(probe, text)
    if not field["isPlain"]:
        await probe.call("noteFilled", text[: filling.MAX_ECHO + 1])
    return field


async def paste(probe: Probe, text: str) -> None:
    """After `beginFilling`. The page gets a `paste` event, and the text is inserted unless it takes that."""
    if not await probe.call("paste", text):
        await deliver(probe.tab, "Input.insertText", {"text": text})


async def _check(context: ActionContext, element: Element, text: str, *, is_code: bool, picked: bool) -> None:
    if not (field := await element.probe.call("filledState")):
        return
    held: str = field["value"]
    # Some editors keep their field empty, and some draw only the lines in view.
    is_whole = not is_code and not (
        field["scrolls"] and held.strip() and held != text and held.strip() in text
    )
    if is_code and field["hasFocus"] and (whole := await _copy_all(context, element)) is not None:
        # With nothing to select, an editor copies its one empty line.
        held, is_whole = "" if not text and whole == "\n" else whole, True
    # Rich text keeps a run of spaces by making some of them non-breaking.
    is_same = held.replace("\xa0", " ") == text.replace("\xa0", " ") or (picked and held == text.lower())
    if not is_whole and not (is_same and text):
        context.result["warning"] = "The editor does not give its whole text, so that was not checked."
        return
    for name in _UNCHECKED:
        del context.result[name]
    context.result |= filling.echo(held, secret=field["secret"])
    if not is_same:
        raise TEXT_NOT_KEPT(f"{element.label} did not keep the text.{_describe(field, held, text)}")


async def _copy_all(context: ActionContext, element: Element) -> str | None:
    await filling.editing_key(context, element, "Control", "a")
    whole = await element.probe.call("copied")
    await filling.editing_key(context, element, "Control", "End")
    return None if whole is None else with_plain_breaks(whole)


def _describe(field: Json, held: str, text: str) -> str:
    limit = field["maxLength"]
    cause = (
        f" Its maxlength is {limit}."
        if limit and len(text.encode("utf-16-le", "replace")) > 2 * limit
        else ""
    )
    if field["secret"]:
        return f"{cause}{HOLDS}{len(held)} characters."
    if len(held) > _MAX_QUOTED:
        same = next((n for n, pair in enumerate(zip(held, text, strict=False)) if len(set(pair)) > 1), None)
        first = min(len(held), len(text)) if same is None else same
        return f"{cause}{HOLDS}{len(held)} characters, which differ from character {first + 1} on."
    return f"{cause}{HOLDS}{json.dumps(held, ensure_ascii=False)}."


def with_plain_breaks(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")

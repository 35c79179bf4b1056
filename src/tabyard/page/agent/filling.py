"""Actions on fields: keys, text, options and files."""

import asyncio
import time

from tabyard.cdp import CdpError
from tabyard.core.actions import Click, Press, Select, Type, Upload
from tabyard.core.logins import Login
from tabyard.page.agent import pointing
from tabyard.page.agent.probe import Element
from tabyard.page.agent.refs import POLL_SECONDS
from tabyard.page.agent.refusals import FOCUS_LOST, NO_DIALOG, NOT_ACTIONABLE
from tabyard.page.agent.scene import Scene
from tabyard.page.input import deliver
from tabyard.page.keys import key_for, parse_chord
from tabyard.page.logins.entering import check_field, enter
from tabyard.page.logins.vault import CREDENTIAL_REFUSED, Part

_MAX_KEYSTROKES = 500
"""Longer text is inserted like a paste, apart from its end."""
_MAX_ECHO = 2000
_CHOOSER_SECONDS = 2


async def type_text(scene: Scene, action: Type) -> None:
    if named := scene.vault.named_by(action.text):
        await _type_credential(scene, action, *named)
        return
    element = await scene.find(action.selector)
    kind = await element.call("kindOf")
    if kind not in ("text", "picked"):
        instead = {"select": "select", "file": "upload", "files": "upload"}.get(kind, "click or press")
        raise NOT_ACTIONABLE(f"{element.label} takes no text. Use {instead}.")
    await scene.touch(element)
    text = action.text.replace("\r\n", "\n")
    if kind == "picked":
        await scene.aim(element).point(hover=False)
        await element.call("focusOn")
        scene.sent_input = True
        _refuse_if(element, await element.call("setPicked", text))
    else:
        await scene.aim(element).press(lambda: scene.pointer.click(scene.tab))
        field = await element.call("beginTyping", action.clear)
        _refuse_if(element, field.get("problem"))
        scene.sent_input = True
        if action.clear and field["hasText"]:
            await scene.keyboard.press(scene.tab, parse_chord(["Backspace"]))
        await _send_keys(scene, element, text, action.delay / 1000)
    scene.afterwards = lambda: _report_value(scene, element, text, replaced=action.clear or kind == "picked")


async def _type_credential(scene: Scene, action: Type, login: Login, part: Part) -> None:
    element = await scene.find(action.selector)
    await check_field(element, login, part, login.origin)
    await scene.touch(element)
    await scene.aim(element).press(lambda: scene.pointer.click(scene.tab))
    if login not in scene.vault.logins.named:
        raise CREDENTIAL_REFUSED(f"{login.id} was changed or deleted meanwhile.")
    scene.sent_input = True
    await enter(scene.vault, element, login, part, login.origin)
    scene.result |= {"credential": login.id, "typed": part}


async def _send_keys(scene: Scene, element: Element, text: str, pause: float) -> None:
    pasted = text[:-10] if len(text) > _MAX_KEYSTROKES else ""
    for count, part in enumerate(filter(None, (pasted, *text[len(pasted) :]))):
        if not await element.probe.call("stillTyping"):
            raise FOCUS_LOST(f"The page moved the focus away from {element.label} after {count} keys.")
        if len(part) > 1 or part == "\t":  # The Tab key would leave the field.
            await deliver(scene.tab, "Input.insertText", {"text": part})
        else:
            await scene.keyboard.press(scene.tab, [key_for(part)])
        await asyncio.sleep(pause)


async def _report_value(scene: Scene, element: Element, text: str, *, replaced: bool) -> None:
    field = await element.call("fieldState")
    if (value := field.get("value")) is None:
        return
    scene.result |= {"length": len(value)} if field["secret"] else {"value": value[:_MAX_ECHO]}
    typed, held = " ".join(text.split()), " ".join(value.split())
    if field["movedOn"] or (held == typed if replaced else held.endswith(typed)):
        return
    if (limit := field.get("maxLength")) and len(value.encode("utf-16-le")) // 2 >= limit - 1:
        scene.result |= {
            "truncated": True,
            "warning": f"The field's maxlength of {limit} cut the text short.",
        }
    else:
        scene.result["warning"] = "The field does not hold the text as it was typed."


async def press(scene: Scene, action: Press) -> None:
    chord = parse_chord([*action.modifiers, action.key], "key")
    if action.selector:
        element = await scene.find(action.selector)
        await scene.aim(element).point(hover=False)
        if not await element.call("focusOn"):
            raise NOT_ACTIONABLE(f"{element.label} does not take the keyboard's focus.")
        await scene.touch(element)
    scene.sent_input = True
    await scene.keyboard.press(scene.tab, chord)


async def select(scene: Scene, action: Select) -> None:
    element = await scene.find(action.selector)
    if await element.call("kindOf") != "select":
        raise NOT_ACTIONABLE(f"{element.label} is not a native select. Click it, and then click its option.")
    await scene.aim(element).point(hover=False)
    found = await element.call("findOptions", action.values if action.value is None else [action.value])
    _refuse_if(element, found.get("problem"))
    await scene.touch(element)
    indexes = found["indexes"]
    key = await element.call("chooseNeighbour", indexes[0]) if len(indexes) == 1 else None
    scene.sent_input = True
    if key:
        await scene.keyboard.press(scene.tab, parse_chord([key]))
    elif key is None:
        await element.call("choose", indexes)

    async def report() -> None:
        chosen = await element.call("chosen")
        scene.result["value"] = ", ".join(option["label"] for option in chosen)
        scene.result["values"] = [option["value"] for option in chosen]
        if {option["index"] for option in chosen} != set(indexes):
            scene.result["warning"] = "The page did not keep the choice."

    scene.afterwards = report


async def upload(scene: Scene, action: Upload) -> None:
    paths = [scene.resolve_file(path) for path in action.files]
    if action.selector:
        element = await scene.find(action.selector)
        if (kind := await element.call("kindOf")) in ("file", "files"):
            _check_count(paths, multiple=kind == "files")
            if not (await element.call("condition")).get("enabled"):
                raise NOT_ACTIONABLE(f"{element.label} is disabled.")
            async with element.probe.node(element.id) as node:
                await scene.touch(element)
                _note_files(scene, action)
                await element.probe.send("DOM.setFileInputFiles", node | {"files": paths})
            return
        scene.choosers.pop(scene.tab.id, None)
        await pointing.click(scene, Click(selector=action.selector))
    deadline = time.monotonic() + min(scene.seconds, _CHOOSER_SECONDS)
    while not (chooser := scene.choosers.get(scene.tab.id)):
        if time.monotonic() > deadline:
            raise NO_DIALOG("No file chooser is open. Click what opens one, or give its selector.")
        await asyncio.sleep(POLL_SECONDS)
    _check_count(paths, multiple=chooser.multiple)
    del scene.choosers[scene.tab.id]
    _note_files(scene, action)
    try:
        await chooser.channel.send(
            "DOM.setFileInputFiles", {"backendNodeId": chooser.backend_node_id, "files": paths}
        )
    except CdpError:
        raise NO_DIALOG("The page that opened the file chooser has gone.") from None


def _note_files(scene: Scene, action: Upload) -> None:
    scene.sent_input = True
    scene.result["files"] = [path.rpartition("/")[2] for path in action.files]


def _check_count(paths: list[str], *, multiple: bool) -> None:
    if len(paths) > 1 and not multiple:
        raise NOT_ACTIONABLE("This field takes one file.")


def _refuse_if(element: Element, problem: str | None) -> None:
    if problem:
        raise NOT_ACTIONABLE(f"{element.label} cannot be filled: {problem}.")

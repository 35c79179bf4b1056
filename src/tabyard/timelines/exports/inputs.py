"""The Playwright call that repeats one click, key or other input."""

from pathlib import PureWindowsPath

from tabyard.core.timeline import EventTarget, InputDetails
from tabyard.timelines.exports.calls import Call, Secret, Upload, call
from tabyard.timelines.exports.locators import locator

_SURFACES = ("canvas", "html", "body")


def repeating(page: str, given: InputDetails, target: EventTarget | None, text: str | Secret) -> Call | None:
    """`text` is what to type. Answers None if too little is known."""
    element, target = locator(page, target), target or EventTarget()
    match given.type:
        case "click":
            return _click(page, given, target, element)
        case "press" if given.value:
            return call(
                element or f"{page}.keyboard", "press", "+".join([*(given.modifiers or ()), given.value])
            )
        case "type" if element and (target.tag in ("input", "textarea") or not given.secret):
            return call(element, "fill", text)
        case "type":  # Keys for what is no field, such as a canvas.
            return call(f"{page}.keyboard", "type", text)
        case "select" if element:
            return call(element, "select_option", label=[*(given.values or ())])
        case "check" if element:
            return call(element, "check" if given.checked else "uncheck")
        case "upload" if element:
            names = [PureWindowsPath(each).name for each in given.values or ()]
            return call(element, "set_input_files", [Upload(each) for each in names])
        case "drag" if element and (end := locator(page, given.to)):
            return call(element, "drag_to", end)
        case "scroll" if given.x or given.y:
            return call(f"{page}.mouse", "wheel", round(given.x or 0), round(given.y or 0))
    return None


def _click(page: str, given: InputDetails, target: EventTarget, element: Call | None) -> Call | None:
    button = None if given.button == "left" else given.button
    count = None if given.click_count == 1 else given.click_count
    is_by_place = (element is None or target.tag in _SURFACES) and not (target.frames or given.modifiers)
    if is_by_place and given.x is not None and given.y is not None:
        return call(
            f"{page}.mouse", "click", round(given.x), round(given.y), button=button, click_count=count
        )
    return element and call(
        element,
        "dblclick" if count == 2 else "click",
        button=button,
        click_count=None if count == 2 else count,
        modifiers=[*given.modifiers] if given.modifiers else None,
    )

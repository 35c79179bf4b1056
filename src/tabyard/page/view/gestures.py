"""A person's mouse, touch, keys and text, as CDP commands."""

from tabyard.cdp import Json
from tabyard.page.keyboard import editing_commands
from tabyard.page.keys import CONTROL, META
from tabyard.page.view.events import Finger, Gesture, Keystroke, Mouse, Text, Touch, Wheel

_KEYPAD = 3


def as_command(gesture: Gesture, size: tuple[float, float]) -> tuple[str, Json]:
    def point(at: Mouse | Wheel | Finger) -> Json:
        return {"x": min(at.x * size[0], size[0] - 1), "y": min(at.y * size[1], size[1] - 1)}

    match gesture:
        case Mouse():
            same = gesture.model_dump(include={"type", "button", "buttons", "modifiers"})
            return "Input.dispatchMouseEvent", same | point(gesture) | {"clickCount": gesture.clicks}
        case Wheel():
            same = gesture.model_dump(include={"type", "modifiers"})
            distance = {"deltaX": gesture.dx, "deltaY": gesture.dy}
            return "Input.dispatchMouseEvent", same | point(gesture) | distance
        case Touch():
            points = [point(finger) | {"id": finger.id} for finger in gesture.points]
            return "Input.dispatchTouchEvent", {"type": gesture.type, "touchPoints": points}
        case Keystroke():
            return "Input.dispatchKeyEvent", _key_event(gesture)
        case Text():
            if gesture.type == "text":
                return "Input.insertText", {"text": gesture.text}
            end = len(gesture.text.encode("utf-16-le")) // 2
            caret = {"selectionStart": end, "selectionEnd": end}
            return "Input.imeSetComposition", {"text": gesture.text} | caret


def may_open_menu(gesture: Gesture) -> bool:
    if isinstance(gesture, Keystroke):
        return gesture.type == "keyUp" and gesture.key in (" ", "Enter", "ArrowDown", "ArrowUp", "F4")
    return gesture.type in ("mouseReleased", "touchEnd")


def _key_event(stroke: Keystroke) -> Json:
    on_keypad = stroke.location == _KEYPAD
    event = {
        "type": stroke.type,
        "key": stroke.key,
        "code": stroke.code,
        "windowsVirtualKeyCode": stroke.key_code,
        "location": 0 if on_keypad else stroke.location,
        "isKeypad": on_keypad,
        "autoRepeat": stroke.repeat,
        "modifiers": stroke.modifiers,
    }
    if stroke.type == "keyUp":
        return event
    text = "\r" if stroke.key == "Enter" else stroke.key
    if len(text) == 1 and not stroke.modifiers & (CONTROL | META):
        return event | {"text": text, "unmodifiedText": text}
    return event | {"type": "rawKeyDown", "commands": editing_commands(stroke.key, stroke.modifiers)}

"""Maps the names that people and models give keys to the keys of a US keyboard."""

import string
from dataclasses import dataclass

from tabyard.core.errors import INVALID_REQUEST

ALT, CONTROL, META, SHIFT = 1, 2, 4, 8
_LEFT, _RIGHT, _KEYPAD = 1, 2, 3


@dataclass(frozen=True)
class Key:
    key: str
    code: str = ""
    key_code: int = 0
    text: str = ""
    location: int = 0
    modifier: int = 0
    """The bit that this key sets in an event's modifiers while it is down."""
    needs_shift: bool = False

    @property
    def on_keypad(self) -> bool:
        return self.location == _KEYPAD

    def shifted(self) -> "Key":
        return _SHIFTED.get(self.code, self)


# Each is a code, a keyCode, and the characters without and with Shift.
_PRINTING = [
    *((f"Key{letter}", ord(letter), letter.lower() + letter) for letter in string.ascii_uppercase),
    *((f"Digit{digit}", 48 + digit, f"{digit}{symbol}") for digit, symbol in enumerate(")!@#$%^&*(")),
    ("Semicolon", 186, ";:"),
    ("Equal", 187, "=+"),
    ("Comma", 188, ",<"),
    ("Minus", 189, "-_"),
    ("Period", 190, ".>"),
    ("Slash", 191, "/?"),
    ("Backquote", 192, "`~"),
    ("BracketLeft", 219, "[{"),
    ("Backslash", 220, "\\|"),
    ("BracketRight", 221, "]}"),
    ("Quote", 222, "'\""),
]
_SILENT = {
    "Backspace": 8, "Tab": 9, "Pause": 19, "CapsLock": 20, "Escape": 27, "PageUp": 33, "PageDown": 34,
    "End": 35, "Home": 36, "ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39, "ArrowDown": 40,
    "PrintScreen": 44, "Insert": 45, "Delete": 46, "ContextMenu": 93, "NumLock": 144, "ScrollLock": 145,
    **{f"F{number}": 111 + number for number in range(1, 25)},
}  # fmt: skip
_MODIFIERS = {"Shift": (16, SHIFT), "Control": (17, CONTROL), "Alt": (18, ALT), "Meta": (91, META)}
_KEYPAD_SIGNS = {"Multiply": (106, "*"), "Add": (107, "+"), "Subtract": (109, "-"), "Decimal": (110, "."),
                 "Divide": (111, "/")}  # fmt: skip
# Beside the DOM's names, these cover X11's (as xdotool has them) and PyAutoGUI's.
_ALIASES = {
    "ControlLeft": "control ctrl ctl controll ctrlleft controlormeta",
    "ControlRight": "controlr ctrlright",
    "ShiftLeft": "shift shiftl",
    "ShiftRight": "shiftr",
    "AltLeft": "alt altl option opt",
    "AltRight": "altr",
    "MetaLeft": "meta metal cmd command super superl win windows",
    "MetaRight": "metar superr",
    "Enter": "return",
    "NumpadEnter": "kpenter",
    "Escape": "esc",
    "Space": "spacebar",
    "Delete": "del",
    "Insert": "ins",
    "PageUp": "pgup prior",
    "PageDown": "pgdn next",
    "ArrowLeft": "left",
    "ArrowUp": "up",
    "ArrowRight": "right",
    "ArrowDown": "down",
    "ContextMenu": "menu apps",
    "PrintScreen": "print prtsc",
    "Backquote": "grave",
    "Quote": "apostrophe",
}

_SHIFTED = {code: Key(pair[1], code, number, pair[1], needs_shift=True) for code, number, pair in _PRINTING}
_KEYS = [
    *(Key(pair[0], code, number, pair[0]) for code, number, pair in _PRINTING),
    *(Key(name, name, number) for name, number in _SILENT.items()),
    *(
        Key(name, name + side, number, location=location, modifier=bit)
        for name, (number, bit) in _MODIFIERS.items()
        for side, location in (("Left", _LEFT), ("Right", _RIGHT))
    ),
    *(Key(str(digit), f"Numpad{digit}", 96 + digit, str(digit), _KEYPAD) for digit in range(10)),
    *(Key(sign, f"Numpad{name}", number, sign, _KEYPAD) for name, (number, sign) in _KEYPAD_SIGNS.items()),
    Key("Enter", "NumpadEnter", 13, "\r", _KEYPAD),
    Key("Enter", "Enter", 13, "\r"),
    Key(" ", "Space", 32, " "),
]
_BY_NAME = {key.code.lower(): key for key in _KEYS}
_BY_NAME |= {alias: _BY_NAME[code.lower()] for code, names in _ALIASES.items() for alias in names.split()}
_BY_NAME["plus"] = _SHIFTED["Equal"]
_BY_CHARACTER = {key.text: key for key in (*_KEYS, *_SHIFTED.values()) if key.text and not key.on_keypad}
_BY_CHARACTER |= {"\n": _BY_NAME["enter"], "\t": _BY_NAME["tab"], "\b": _BY_NAME["backspace"]}


def key_for(character: str) -> Key:
    """The key that types a character. One that the layout lacks has no code, as from an input method."""
    return _BY_CHARACTER.get(character) or Key(character, text=character)


def parse_chord(names: list[str], param: str = "keys") -> list[Key]:
    """Keys in the order in which to press them. A name may be a chord itself, as `Control+a` is."""
    keys = [_named(part, param) for name in names for part in _split(name)]
    if any(key.modifier & ~SHIFT for key in keys):
        # Shortcuts are written in capitals, and Control+A does not mean Control+Shift+A.
        keys = [key_for(key.text.lower()) if key.code.startswith("Key") else key for key in keys]
    return sorted(keys, key=lambda key: not key.modifier)


def _split(name: str) -> list[str]:
    if len(name) == 1:
        return [name]
    return [*name[:-2].split("+"), "+"] if name.endswith("++") else [part.strip() for part in name.split("+")]


def _named(name: str, param: str) -> Key:
    if len(name) == 1:
        return key_for(name)
    if key := _BY_NAME.get("".join(letter for letter in name.lower() if letter not in "_- ")):
        return key
    raise INVALID_REQUEST(
        f"{param}: no key is named {name[:24]!r}. Give one character, or a name such as Enter or ArrowDown.",
        param=param,
    )

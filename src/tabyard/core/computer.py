"""The nine actions of Steel's `computer` call. Points are pixels of a screenshot."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field, model_validator

from tabyard.core.spec import Message

MAX_SECONDS = 40
MAX_TEXT = 5000
MAX_PATH = 500
MAX_KEYS = 10
MAX_CLICKS = 10
MAX_SCROLL = 1_000_000

Button = Literal["left", "right", "middle", "back", "forward"]
Coordinates = Annotated[list[float], Field(min_length=2, max_length=2)]
KeyNames = Annotated[list[Annotated[str, Field(max_length=64)]], Field(max_length=MAX_KEYS)]
Seconds = Annotated[float, Field(ge=0, le=MAX_SECONDS)]
Distance = Annotated[float, Field(ge=-MAX_SCROLL, le=MAX_SCROLL)]


class _Action(Message):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, hide_input_in_errors=True)

    screenshot: bool = False

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, given: object) -> object:
        return {k: v for k, v in given.items() if v is not None} if isinstance(given, dict) else given


class Gesture(_Action):
    hold_keys: KeyNames = Field(default_factory=list)


class MoveMouse(Gesture):
    action: Literal["move_mouse"]
    coordinates: Coordinates


class ClickMouse(Gesture):
    action: Literal["click_mouse"]
    coordinates: Coordinates | None = None
    button: Button = "left"
    click_type: Literal["click", "down", "up"] = "click"
    num_clicks: int = Field(1, ge=1, le=MAX_CLICKS)


class DragMouse(Gesture):
    action: Literal["drag_mouse"]
    path: list[Coordinates] = Field(min_length=2, max_length=MAX_PATH)


class Scroll(Gesture):
    action: Literal["scroll"]
    coordinates: Coordinates | None = None
    delta_x: Distance = 0
    delta_y: Distance = 0


class TypeText(Gesture):
    action: Literal["type_text"]
    text: str = Field(max_length=MAX_TEXT, repr=False)


class PressKey(_Action):
    action: Literal["press_key"]
    keys: KeyNames = Field(min_length=1)
    duration: Seconds = 0


class Wait(_Action):
    action: Literal["wait"]
    duration: Seconds


class TakeScreenshot(_Action):
    action: Literal["take_screenshot"]


class GetCursorPosition(_Action):
    action: Literal["get_cursor_position"]


Action = Annotated[
    MoveMouse
    | ClickMouse
    | DragMouse
    | Scroll
    | TypeText
    | PressKey
    | Wait
    | TakeScreenshot
    | GetCursorPosition,
    Field(discriminator="action"),
]


class ActionResult(Message):
    base64_image: str | None = None
    output: str | None = None
    error: str | None = None
    system: str | None = None

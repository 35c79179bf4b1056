"""Defines the actions that an agent may ask of a page. A selector is CSS, or a ref such as @e1."""

import json
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    JsonValue,
    StringConstraints,
    ValidationError,
    model_validator,
)
from pydantic.alias_generators import to_camel

Selector = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000)]
Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000)]
Role = Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True, min_length=1, max_length=40)]
Delay = Annotated[int, Field(ge=0, le=1000)]
Pixels = Annotated[float, Field(ge=-10_000_000, le=10_000_000)]
Modifiers = Annotated[list[Literal["Alt", "Control", "Meta", "Shift"]], Field(max_length=4)]


class Asked(BaseModel):
    """Takes camelCase or snake_case, and reads null as absent."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        hide_input_in_errors=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _drop_nulls(cls, given: Any) -> Any:
        return {k: v for k, v in given.items() if v is not None} if isinstance(given, dict) else given


class View(Asked):
    """What a snapshot should show."""

    interactive_only: bool = True
    max_nodes: int = Field(200, ge=1, le=1000)
    query: str | None = Field(None, max_length=500)
    within: Selector | None = None
    cursor: str | None = Field(None, max_length=64)
    changes: bool = False


class Position(Asked):
    x: Pixels
    y: Pixels


class Described(Asked):
    """An element, by what a snapshot says of it."""

    role: Role | None = None
    name: Words | None = None
    text: Words | None = None

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not (self.role or self.name or self.text):
            raise ValueError("give a role, a name or a text")
        return self

    def __str__(self) -> str:
        name, text = (each and json.dumps(each, ensure_ascii=False) for each in (self.name, self.text))
        return " ".join(filter(None, (self.role or (name and "name"), name, text and f"text {text}")))


class Target(Described):
    within: Selector | Described | None = None

    def __str__(self) -> str:
        return super().__str__() + (f" within {self.within}" if self.within else "")


Locator = Selector | Target


class Step(Asked):
    timeout: int | None = Field(None, ge=0, le=120_000)
    """In ms. By default 10 s, or for a navigation the call's own timeout."""
    description: str | None = Field(None, max_length=1000)
    continue_on_error: bool = False
    retries: int = Field(0, ge=0, le=5)
    """Only a step that sent no input is tried again."""
    capture_after: bool = False


def _no_selector() -> ValidationError:
    """Unlike a ValueError, this names the field."""
    return ValidationError.from_exception_data(
        "Step", [{"type": "missing", "loc": ("selector",), "input": None}]
    )


class Targeted(Step):
    """Takes the fields of a `Target` beside its own, and moves them into `selector`."""

    needs_target: ClassVar[bool] = False

    selector: Locator | None = None
    role: Role | None = None
    name: Words | None = None
    within: Selector | Described | None = None

    @model_validator(mode="before")
    @classmethod
    def _gather_target(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        fields = [each for each in ("role", "name", "within") if given.get(each) is not None]
        if given.get("text") is not None and cls._text_describes(fields):
            fields.append("text")
        if fields and given.get("selector") is not None:
            raise ValueError(f"give a selector or {fields[0]}, not both")
        rest = {name: value for name, value in given.items() if name not in fields}
        return rest | {"selector": {name: given[name] for name in fields}} if fields else given

    @model_validator(mode="after")
    def _has_its_target(self) -> Self:
        if self.needs_target and not self.selector:
            raise _no_selector()
        return self

    @classmethod
    def _text_describes(cls, _others: list[str]) -> bool:
        return False


class TargetedByText(Targeted):
    """An action that has no other use for `text`."""

    text: Words | None = None

    @classmethod
    def _text_describes(cls, _others: list[str]) -> bool:
        return True


class Wait(Targeted):
    type: Literal["wait"] = "wait"
    duration: int | None = Field(None, ge=0, le=30_000)
    condition: Literal["visible", "hidden", "enabled", "disabled", "stable"] = "visible"
    text: str | None = Field(None, min_length=1, max_length=2000)

    @classmethod
    def _text_describes(cls, others: list[str]) -> bool:
        return bool(others)

    @model_validator(mode="after")
    def _waits_for_something(self) -> Self:
        if self.duration is None and not self.selector and not self.text:
            raise ValueError("give a duration, a selector or a text to wait for")
        return self


class Pointing(TargetedByText):
    """Aims the mouse at an element, or at a point of the viewport."""

    position: Position | None = None
    """From the element's top left corner."""
    x: Pixels | None = None
    y: Pixels | None = None

    @model_validator(mode="after")
    def _has_one_aim(self) -> Self:
        if (self.x is None) != (self.y is None):
            raise ValueError("give both x and y")
        if self.selector is None and self.x is None:
            raise _no_selector()
        if self.selector and self.x is not None:
            raise ValueError("give either a target, or x and y")
        if self.position and self.x is not None:
            raise ValueError("position is measured from an element, so it cannot go with x and y")
        return self


class Hover(Pointing):
    type: Literal["hover"] = "hover"
    force: bool = False


class Click(Pointing):
    type: Literal["click"] = "click"
    button: Literal["left", "right", "middle"] = "left"
    click_count: int = Field(1, ge=1, le=3)
    delay: Delay = 0
    force: bool = False
    modifiers: Modifiers = []


class Fill(Targeted):
    type: Literal["fill"] = "fill"
    text: str = Field(max_length=100_000, repr=False)


class Type(Targeted):
    type: Literal["type"] = "type"
    text: str = Field(max_length=100_000, repr=False)
    delay: Delay = 0
    clear: bool = False


class Press(TargetedByText):
    type: Literal["press"] = "press"
    key: str = Field(min_length=1, max_length=64)
    modifiers: Modifiers = []


class Select(TargetedByText):
    type: Literal["select"] = "select"
    needs_target = True
    value: str | None = Field(None, max_length=2000)
    values: list[str] | None = Field(None, max_length=200)

    @model_validator(mode="after")
    def _has_one_choice(self) -> Self:
        if (self.value is None) == (self.values is None):
            raise ValueError("give either value or values")
        return self


class Scroll(TargetedByText):
    type: Literal["scroll"] = "scroll"
    direction: Literal["up", "down", "left", "right"] = "down"
    distance: Pixels = 100
    smooth: bool = False
    to_element: Locator | None = None
    x: Pixels | None = None
    y: Pixels | None = None
    """With `x`, the position to scroll to."""
    at: Position | None = None
    """The point of the viewport at which to turn the wheel."""

    @model_validator(mode="after")
    def _turns_the_wheel_or_not(self) -> Self:
        if self.at and (self.selector or self.to_element or self.smooth or (self.x, self.y) != (None, None)):
            raise ValueError("at goes with direction and distance alone")
        return self


class Navigate(Step):
    type: Literal["navigate"] = "navigate"
    url: str
    wait_until: Literal["commit", "domcontentloaded", "load", "networkidle"] = "domcontentloaded"


class Back(Step):
    type: Literal["back"] = "back"


class Forward(Step):
    type: Literal["forward"] = "forward"


class Reload(Step):
    type: Literal["reload"] = "reload"


class Resize(Step):
    type: Literal["resize"] = "resize"
    width: int = Field(ge=200, le=3840)
    height: int = Field(ge=200, le=2160)


class Screenshot(TargetedByText):
    type: Literal["screenshot"] = "screenshot"
    full_page: bool = False
    format: Literal["png", "jpeg"] = "png"
    quality: int = Field(80, ge=0, le=100)
    fit: bool = False
    """Shrinks the picture, and cuts a very long one, to what models take."""
    refs: bool = False
    """Outlines each control in the picture, and writes its ref there."""


class ReadValue(TargetedByText):
    type: Literal["readValue"] = "readValue"
    needs_target = True


class ReadTable(TargetedByText):
    type: Literal["readTable"] = "readTable"
    needs_target = True
    max_rows: int = Field(100, ge=1, le=5000)
    start_row: int = Field(1, ge=1, le=1_000_000_000)


class TakeSnapshot(Step, View):
    type: Literal["snapshot"] = "snapshot"


class ExecuteJavaScript(Step):
    type: Literal["executeJavaScript"] = "executeJavaScript"
    script: str = Field(min_length=1, max_length=100_000)
    args: list[JsonValue] = Field([], max_length=100)
    return_result: bool = True


class AnswerDialog(Step):
    type: Literal["dialog"] = "dialog"
    accept: bool = True
    text: str | None = Field(None, max_length=10_000, repr=False)


class SwitchTab(Step):
    type: Literal["tab"] = "tab"
    tab: str = Field(min_length=1, max_length=64)
    """A tab's ID, or "newest"."""


class ListTabs(Step):
    type: Literal["tabs"] = "tabs"


class CloseTab(Step):
    type: Literal["closeTab"] = "closeTab"
    tab: str | None = Field(None, min_length=1, max_length=64)
    """By default the current one."""


class Upload(TargetedByText):
    type: Literal["upload"] = "upload"
    files: list[str] = Field(min_length=1, max_length=100)
    """Paths of the session's files."""


class Drag(Pointing):
    type: Literal["drag"] = "drag"
    to: Locator | Position | None = None
    by: Position | None = None
    delay: Delay = 0
    """How long the button is held before the mouse moves."""
    modifiers: Modifiers = []

    @model_validator(mode="after")
    def _has_one_end(self) -> Self:
        if (self.to is None) == (self.by is None):
            raise ValueError(
                "give either to (a selector, or a point with x and y) or by (an offset with x and y)"
            )
        return self


Action = Annotated[
    Wait
    | Hover
    | Click
    | Fill
    | Type
    | Press
    | Select
    | Scroll
    | Navigate
    | Back
    | Forward
    | Reload
    | Resize
    | Screenshot
    | TakeSnapshot
    | ReadValue
    | ReadTable
    | ExecuteJavaScript
    | AnswerDialog
    | SwitchTab
    | ListTabs
    | CloseTab
    | Upload
    | Drag,
    Field(discriminator="type"),
]

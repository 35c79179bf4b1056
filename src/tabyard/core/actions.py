"""What an agent may ask of a page. `selector` is always CSS, or a ref such as @e1."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, JsonValue, StringConstraints, model_validator
from pydantic.alias_generators import to_camel

Selector = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000)]
Delay = Annotated[int, Field(ge=0, le=1000)]
Pixels = Annotated[float, Field(ge=-10_000_000, le=10_000_000)]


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


class Step(Asked):
    timeout: int | None = Field(None, ge=0, le=120_000)
    """In ms. By default 10 s, or for a navigation the call's own timeout."""
    description: str | None = Field(None, max_length=1000)
    continue_on_error: bool = False
    retries: int = Field(0, ge=0, le=5)
    """Only a step that sent no input is tried again."""
    capture_after: bool = False


class Wait(Step):
    type: Literal["wait"] = "wait"
    duration: int | None = Field(None, ge=0, le=30_000)
    selector: Selector | None = None
    condition: Literal["visible", "hidden", "enabled", "disabled", "stable"] = "visible"
    text: str | None = Field(None, min_length=1, max_length=2000)

    @model_validator(mode="after")
    def _waits_for_something(self) -> Self:
        if self.duration is None and not self.selector and not self.text:
            raise ValueError("give a duration, a selector or a text to wait for")
        return self


class Hover(Step):
    type: Literal["hover"] = "hover"
    selector: Selector
    force: bool = False
    position: Position | None = None


class Click(Step):
    type: Literal["click"] = "click"
    selector: Selector
    button: Literal["left", "right", "middle"] = "left"
    click_count: int = Field(1, ge=1, le=3)
    delay: Delay = 0
    force: bool = False
    position: Position | None = None


class Type(Step):
    type: Literal["type"] = "type"
    selector: Selector
    text: str = Field(max_length=100_000, repr=False)
    delay: Delay = 0
    clear: bool = False


class Press(Step):
    type: Literal["press"] = "press"
    key: str = Field(min_length=1, max_length=64)
    modifiers: list[Literal["Alt", "Control", "Meta", "Shift"]] = Field([], max_length=4)
    selector: Selector | None = None


class Select(Step):
    type: Literal["select"] = "select"
    selector: Selector
    value: str | None = Field(None, max_length=2000)
    values: list[str] | None = Field(None, max_length=200)

    @model_validator(mode="after")
    def _has_one_choice(self) -> Self:
        if (self.value is None) == (self.values is None):
            raise ValueError("give either value or values")
        return self


class Scroll(Step):
    type: Literal["scroll"] = "scroll"
    direction: Literal["up", "down", "left", "right"] = "down"
    distance: Pixels = 100
    smooth: bool = False
    selector: Selector | None = None
    to_element: Selector | None = None
    x: Pixels | None = None
    y: Pixels | None = None


class Navigate(Step):
    type: Literal["navigate"] = "navigate"
    url: str
    wait_until: Literal["commit", "domcontentloaded", "load", "networkidle"] = "domcontentloaded"


class Back(Step):
    type: Literal["back"] = "back"


class Screenshot(Step):
    type: Literal["screenshot"] = "screenshot"
    selector: Selector | None = None
    full_page: bool = False
    format: Literal["png", "jpeg"] = "png"
    quality: int = Field(80, ge=0, le=100)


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


class Upload(Step):
    type: Literal["upload"] = "upload"
    files: list[str] = Field(min_length=1, max_length=100)
    """Paths of the session's files."""
    selector: Selector | None = None


class Drag(Step):
    type: Literal["drag"] = "drag"
    selector: Selector
    to: Selector | None = None
    by: Position | None = None

    @model_validator(mode="after")
    def _has_one_end(self) -> Self:
        if (self.to is None) == (self.by is None):
            raise ValueError("give either to (a selector) or by (an offset with x and y)")
        return self


Action = Annotated[
    Wait
    | Hover
    | Click
    | Type
    | Press
    | Select
    | Scroll
    | Navigate
    | Back
    | Screenshot
    | TakeSnapshot
    | ExecuteJavaScript
    | AnswerDialog
    | SwitchTab
    | Upload
    | Drag,
    Field(discriminator="type"),
]

"""The input messages that the live view sends. Points are fractions of the picture's width and height."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from tabyard.core.spec import Message
from tabyard.page.navigation import MAX_URL_LENGTH

MAX_TEXT = 100_000
Fraction = Annotated[float, Field(ge=0, le=1)]
Distance = Annotated[float, Field(ge=-100_000, le=100_000)]
Modifiers = Annotated[int, Field(ge=0, le=15)]
Name = Annotated[str, Field(max_length=64)]


class Sent(Message):
    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)


class Mouse(Sent):
    type: Literal["mousePressed", "mouseReleased", "mouseMoved"]
    x: Fraction
    y: Fraction
    button: Literal["none", "left", "middle", "right"] = "none"
    buttons: int = Field(0, ge=0, le=31)
    clicks: int = Field(0, ge=0, le=3)
    modifiers: Modifiers = 0


class Wheel(Sent):
    type: Literal["mouseWheel"]
    x: Fraction
    y: Fraction
    dx: Distance = 0
    dy: Distance = 0
    modifiers: Modifiers = 0


class Finger(Sent):
    id: int = Field(ge=0, le=15)
    x: Fraction
    y: Fraction


class Touch(Sent):
    type: Literal["touchStart", "touchMove", "touchEnd", "touchCancel"]
    points: list[Finger] = Field([], max_length=10)


class Keystroke(Sent):
    type: Literal["keyDown", "keyUp"]
    key: Name = Field(repr=False)
    code: Name = Field("", repr=False)
    key_code: int = Field(0, ge=0, le=255, repr=False)
    location: int = Field(0, ge=0, le=3)
    repeat: bool = False
    modifiers: Modifiers = 0


class Text(Sent):
    """Finished text, or else what an input method has composed so far."""

    type: Literal["text", "compose"]
    text: str = Field(max_length=MAX_TEXT, repr=False)


class Paste(Sent):
    type: Literal["paste"]
    text: str = Field(max_length=MAX_TEXT, repr=False)
    shift: bool = False
    copy_id: Name | None = None
    """The last copy that `text` is known to be no older than. A later one is pasted in its place."""


class Suggestion(Sent):
    """The choice of one of the suggestions of the field that has the focus."""

    type: Literal["suggestion"]
    text: str = Field(max_length=MAX_TEXT, repr=False)


class Go(Sent):
    type: Literal["navigate"]
    url: str = Field(max_length=MAX_URL_LENGTH, repr=False)


class Button(Sent):
    type: Literal["back", "forward", "reload", "newTab", "wake"]


class TabCommand(Sent):
    type: Literal["activateTab", "closeTab"]
    id: Name


class Answer(Sent):
    type: Literal["answer"]
    id: Name
    accept: bool
    text: str = Field("", max_length=MAX_TEXT, repr=False)
    """A prompt's text, a picker's value, or a user name."""
    password: str = Field("", max_length=4096, repr=False)
    index: int = Field(0, ge=0)
    files: list[Annotated[str, Field(max_length=1024)]] = Field([], max_length=50)


Gesture = Mouse | Wheel | Touch | Keystroke | Text
Input = Gesture | Paste | Suggestion | Go | Button | TabCommand | Answer
TaggedInput = Annotated[Input, Field(discriminator="type")]

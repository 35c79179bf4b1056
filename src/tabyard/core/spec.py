"""What a browser should be. A face parses a request into this once, and it travels down unchanged."""

from enum import StrEnum

from pydantic import BaseModel, ConfigDict


class Message(BaseModel):
    """An immutable value that can be stored, or sent to another machine, as JSON."""

    model_config = ConfigDict(frozen=True, ser_json_bytes="base64", val_json_bytes="base64")


class Kind(StrEnum):
    HEADLESS = "headless"
    HEADFUL = "headful"
    SHELL = "shell"


class Dimensions(Message):
    width: int
    height: int


DESKTOP_DIMENSIONS = Dimensions(width=1280, height=800)
MOBILE_DIMENSIONS = Dimensions(width=508, height=1074)


class BrowserSpec(Message):
    kind: Kind = Kind.HEADLESS
    dimensions: Dimensions = DESKTOP_DIMENSIONS
    mobile: bool = False
    user_agent: str | None = None
    locale: str | None = None
    timezone: str | None = None
    ca_certificates: tuple[str, ...] = ()

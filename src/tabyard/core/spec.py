"""Defines the browser spec: the options for a browser, into which every API parses its request."""

from enum import StrEnum
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field


class Message(BaseModel):
    """An immutable value that can be stored, or sent to another machine, as JSON."""

    model_config = ConfigDict(
        frozen=True, ser_json_bytes="base64", val_json_bytes="base64", hide_input_in_errors=True
    )


class Kind(StrEnum):
    HEADLESS = "headless"
    HEADFUL = "headful"
    SHELL = "shell"


class Dimensions(Message):
    width: int
    height: int


DESKTOP_DIMENSIONS = Dimensions(width=1280, height=800)
MOBILE_DIMENSIONS = Dimensions(width=508, height=1074)


class Proxy(Message):
    scheme: Literal["http", "https", "socks5"]
    host: str
    port: int
    username: bytes | None = Field(None, repr=False)
    password: bytes = Field(b"", repr=False)
    ports: Literal["web", "all"] = "all"
    """`web` is 80 and 443. Connections to other ports then go direct."""

    @property
    def address(self) -> str:
        return f"{self.scheme}://{f'[{self.host}]' if ':' in self.host else self.host}:{self.port}"


class ManagedProxy(Message):
    """The operator's upstream."""

    country: str | None = None
    session: str
    """Asks the upstream for one exit address throughout."""


class Rules(Message):
    allow: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()


class Blocking(Message):
    ads: bool = False
    images: bool = False
    media: bool = False
    stylesheets: bool = False
    hosts: tuple[str, ...] = ()
    url_patterns: tuple[str, ...] = ()


class Autofill(Message):
    """Fills login forms with the credentials of one namespace."""

    namespace: str
    auto_submit: bool = True
    blur_fields: bool = True
    exact_origin: bool = True


class BrowserSpec(Message):
    kind: Kind = Kind.HEADLESS
    dimensions: Dimensions = DESKTOP_DIMENSIONS
    mobile: bool = False
    user_agent: str | None = None
    locale: str | None = None
    timezone: str | None = None
    ca_certificates: tuple[str, ...] = ()
    proxy: Proxy | ManagedProxy | None = None
    egress: Rules | None = None
    blocking: Blocking = Blocking()
    record: bool = False
    timeline: bool = True
    timeline_bodies: bool = False
    video: bool = False
    extension_ids: tuple[str, ...] = ()
    credential_ids: tuple[str, ...] = ()
    autofill: Autofill | None = None
    concealed_ids: tuple[str, ...] = ()
    """Credentials that it may not use, but whose passwords may be in the state that it was forked from."""

    @property
    def has_credentials(self) -> bool:
        return bool(self.credential_ids or self.autofill or self.concealed_ids)

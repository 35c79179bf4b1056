"""Defines the credentials that a browser's host is given. They are never stored, nor part of a spec."""

from typing import Annotated

from pydantic import Field, StringConstraints

from tabyard.core.spec import Message


class Login(Message):
    id: str
    origin: str
    username: str = Field(repr=False)
    password: str = Field(repr=False)
    totp_secret: str | None = Field(None, repr=False)
    """A key in base32, or an otpauth link."""


class Logins(Message):
    named: tuple[Login, ...] = ()
    """Those that a placeholder may name."""
    filled: tuple[Login, ...] = ()
    """Those that fill login forms unasked."""
    concealed: tuple[Login, ...] = ()
    """Those that are only hidden where a page shows them."""

    @property
    def every(self) -> tuple[Login, ...]:
        return (*self.named, *self.filled, *self.concealed)


MAX_CREDENTIAL_IDS = 32
CredentialIds = Annotated[
    list[Annotated[str, StringConstraints(min_length=1, max_length=64)]], Field(max_length=MAX_CREDENTIAL_IDS)
]

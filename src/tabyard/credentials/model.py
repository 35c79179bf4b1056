"""Defines a credential's fields that are not secret, and validates new ones."""

import unicodedata
from dataclasses import dataclass, field
from datetime import datetime

from tabyard.core.errors import INVALID_REQUEST
from tabyard.core.origins import exact_origin

DEFAULT_NAMESPACE = "default"
_LONGEST = {"namespace": 128, "label": 200, "value.username": 512, "value.password": 512}


@dataclass(frozen=True)
class Credential:
    id: str
    origin: str
    namespace: str
    label: str | None
    username: str = field(repr=False)
    has_totp: bool
    created_at: datetime
    updated_at: datetime


def checked_origin(origin: str) -> str:
    try:
        return exact_origin(origin.strip()[:2048])
    except ValueError as error:
        raise INVALID_REQUEST(f"origin is not valid: {error}.", param="origin") from None


def checked_line(text: str, param: str, *, may_be_empty: bool = False) -> str:
    if not (text or may_be_empty):
        raise INVALID_REQUEST(f"{param} must not be empty.", param=param)
    if len(text) > _LONGEST[param]:
        raise INVALID_REQUEST(f"{param} may have at most {_LONGEST[param]} characters.", param=param)
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in text):
        raise INVALID_REQUEST(f"{param} must be one line of text, with no control characters.", param=param)
    return text

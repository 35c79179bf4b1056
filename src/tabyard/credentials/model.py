"""What may be known of a credential, and what makes a valid one."""

import binascii
import re
import unicodedata
from base64 import b32decode
from dataclasses import dataclass, field
from datetime import datetime
from urllib.parse import parse_qs, urlsplit

from tabyard.core.errors import INVALID_REQUEST
from tabyard.core.origins import exact_origin

DEFAULT_NAMESPACE = "default"
_LONGEST = {"namespace": 128, "label": 200, "value.username": 512, "value.password": 512}
_TOTP_DEFAULTS = {"algorithm": "SHA1", "digits": "6", "period": "30"}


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


def checked_totp_secret(text: str) -> str | None:
    """Takes base32 as sites print it, or the otpauth address inside their QR codes. Empty means none."""
    param = "value.totpSecret"
    if not text:
        return None
    if text.lower().startswith("otpauth://totp/"):
        query = {name: values[0] for name, values in parse_qs(urlsplit(text).query).items()}
        if any(query.get(name, usual).upper() != usual for name, usual in _TOTP_DEFAULTS.items()):
            raise INVALID_REQUEST(f"{param} must be for SHA-1 codes of 6 digits, every 30 s.", param=param)
        text = query.get("secret", "")
    secret = re.sub(r"[\s=-]", "", text).upper()
    try:
        if 10 <= len(b32decode(secret + "=" * (-len(secret) % 8))) <= 125:
            return secret
    except (binascii.Error, ValueError):
        pass
    raise INVALID_REQUEST(
        f"{param} must be the setup key: 16 to 200 characters of base32 (A-Z and 2-7).", param=param
    )

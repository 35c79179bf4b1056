"""Reads a TOTP secret as people paste it: a setup key, or the otpauth link inside a QR code."""

import binascii
import re
from base64 import b32decode
from urllib.parse import unquote, urlencode

from tabyard.core.errors import INVALID_REQUEST, TabyardError

_PARAM = "value.totpSecret"
_LONGEST = 4096
_USUAL = {"algorithm": "SHA1", "digits": "6", "period": "30"}
_ALLOWED = {
    "algorithm": ("SHA(1|256|512)", "SHA1, SHA256 or SHA512"),
    "digits": ("[678]", "6, 7 or 8"),
    "period": ("[1-9][0-9]{0,3}", "a whole number of seconds, up to 9999"),
}
# Sites leave # and ? unescaped in a label or an issuer, so a parser of URLs would lose the rest.
_PARAMETER = re.compile(r"[?&](?:amp;)?(secret|algorithm|digits|period|encoder)=([^&#?]*)", re.IGNORECASE)


def checked_totp_secret(text: str) -> str | None:
    """The key in base32 or, for codes of an unusual kind, a link with nothing to spare. Empty means none."""
    if not text:
        return None
    if len(text) > _LONGEST:
        raise _refusal(f"may have at most {_LONGEST} characters")
    text = re.sub(r"[\s\u200b\ufeff]", "", text).strip("\"'<>")
    if not text.lower().startswith("otpauth"):
        return _key(text)
    if text.lower().startswith("otpauth-migration:"):
        raise _refusal("is an authenticator's export. Give the site's own setup key or otpauth link")
    if ":" not in text:  # A key may begin with those letters too.
        return _key(text)
    given = {name.lower(): unquote(value) for name, value in reversed(_PARAMETER.findall(text))}
    if not text.lower().startswith("otpauth://totp") or "encoder" in given:
        raise _refusal("must be for codes of digits that change with the time, as in otpauth://totp/")
    unusual = {}
    for name, (pattern, allowed) in _ALLOWED.items():
        value = (given.get(name) or _USUAL[name]).upper().replace("SHA-", "SHA")
        if not re.fullmatch(pattern, value):
            raise _refusal(f"has a link whose {name} is not {allowed}")
        if value != _USUAL[name]:
            unusual[name] = value
    key = _key(given.get("secret", ""))
    return f"otpauth://totp/code?{urlencode({'secret': key, **unusual})}" if unusual else key


def _key(text: str) -> str:
    key = re.sub(r"[\s=+-]", "", text).upper()
    try:
        if 10 <= len(b32decode(key + "=" * (-len(key) % 8))) <= 125:
            return key
    except (binascii.Error, ValueError):
        pass
    raise _refusal("must be the setup key: 16 to 200 characters of base32 (A-Z and 2-7)")


def _refusal(problem: str) -> TabyardError:
    return INVALID_REQUEST(f"{_PARAM} {problem}.", param=_PARAM)

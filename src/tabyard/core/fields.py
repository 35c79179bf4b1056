"""Validated field types that more than one API takes."""

import functools
import re
import ssl
import zoneinfo
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints

from tabyard.core.spec import Kind

_LANGUAGE_TAG = re.compile(r"[A-Za-z]{2,3}(-[A-Za-z0-9]{2,8}){0,4}")
_timezones = functools.cache(zoneinfo.available_timezones)


def _check_locale(text: str) -> str:
    tag = text.replace("_", "-")
    if not _LANGUAGE_TAG.fullmatch(tag):
        raise ValueError("give a language tag such as de-DE")
    return tag


def _check_timezone(name: str) -> str:
    if name not in _timezones():
        raise ValueError("give an IANA time zone such as Europe/Berlin")
    return name


def _check_user_agent(text: str) -> str:
    if not (text.isascii() and text.isprintable()):
        raise ValueError("give one line of printable ASCII")
    return text


def _check_one_line(text: str) -> str:
    if not text.isprintable():
        raise ValueError("use one line of text, with no control characters")
    return text


def _check_certificate(pem: str) -> str:
    if "PRIVATE KEY" in pem:
        raise ValueError("give the certificate alone, without its private key")
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=pem)
    except (ssl.SSLError, TypeError, ValueError):
        raise ValueError("give a certificate in PEM form") from None
    return pem


OneLine = AfterValidator(_check_one_line)
KindName = Annotated[Kind, BeforeValidator(lambda name: Kind.HEADFUL if name == "chromium" else name)]
Locale = Annotated[str, AfterValidator(_check_locale)]
Timezone = Annotated[str, AfterValidator(_check_timezone)]
UserAgent = Annotated[str, StringConstraints(max_length=1024), AfterValidator(_check_user_agent)]
Certificate = Annotated[str, StringConstraints(max_length=65536), AfterValidator(_check_certificate)]
# A key becomes part of a JSON path in queries, so its alphabet is narrow.
MetadataKey = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_.:/ -]{1,64}$")]
Metadata = Annotated[
    dict[MetadataKey, Annotated[str, StringConstraints(max_length=1024, pattern=r"^[^\x00]*$")]],
    Field(max_length=32),
]

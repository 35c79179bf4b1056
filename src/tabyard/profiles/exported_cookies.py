"""Reads one cookie as Playwright, Puppeteer, Selenium, Chrome or a cookie-editing extension writes it."""

import re
from dataclasses import dataclass
from typing import Any, Literal
from urllib.parse import urlsplit

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError, field_validator
from pydantic.alias_generators import to_camel

from tabyard.core.context import Cookie, PartitionKey
from tabyard.core.cookie_rules import broken_rule
from tabyard.core.origins import canonical_host, origin_of
from tabyard.core.validation import with_one_unknown_field
from tabyard.profiles.login_files import CookieLine

_LAST_SECOND = 253402300799  # Of the year 9999, which is as far as Playwright goes.
_SAME_SITE = {"strict": "Strict", "lax": "Lax", "none": "None", "no_restriction": "None"}
_UNSET = ("", "unspecified", "unset", "default")
_IGNORED = frozenset(
    {"id", "storeId", "firstPartyDomain", "size", "priority", "sameParty", "sourceScheme", "sourcePort"}
)
_NOT_IN_STEELS = frozenset(
    {"expirationDate", "expiry", "hostOnly", "storeId", "partitionKeyOpaque", "_crHasCrossSiteAncestor"}
)
_CONFIG = ConfigDict(alias_generator=to_camel, extra="forbid", allow_inf_nan=False, hide_input_in_errors=True)


class _Partition(BaseModel):
    model_config = _CONFIG

    site: str | None = Field(None, validation_alias=AliasChoices("topLevelSite", "sourceOrigin"))
    has_cross_site_ancestor: bool = True


class _Exported(BaseModel):
    model_config = _CONFIG

    name: str
    value: str = Field(repr=False)
    domain: str | None = None
    url: str | None = None
    host_only: bool | None = None
    path: str | None = None
    expires: float = Field(-1, ge=-1, validation_alias=AliasChoices("expires", "expirationDate", "expiry"))
    session: bool = False
    http_only: bool = False
    secure: bool = False
    same_site: Literal["Strict", "Lax", "None"] | None = None
    partition_key: str | _Partition | None = None
    partition_key_opaque: bool = False
    cross_site_ancestor: bool = Field(True, alias="_crHasCrossSiteAncestor")

    @field_validator("same_site", mode="before")
    @classmethod
    def _spelled_as_chrome_does(cls, given: object) -> object:
        if not isinstance(given, str):
            return given
        return None if given.lower() in _UNSET else _SAME_SITE.get(given.lower(), given)


@dataclass(frozen=True)
class BadCookie:
    place: str
    name: str
    domain: str | None
    """None if even that cannot be told."""
    reason: str

    @property
    def param(self) -> str:
        return self.place.partition(", line")[0]

    def __str__(self) -> str:
        return f"{self.place}: the cookie {self.name!r} cannot be imported. {self.reason}"


def is_exported(given: object) -> bool:
    """Whether a cookie is in another form than that of Steel's context."""
    if not isinstance(given, dict):
        return False
    partition = given.get("partitionKey")
    is_foreign_partition = isinstance(partition, str) or (
        isinstance(partition, dict) and "sourceOrigin" in partition
    )
    return is_foreign_partition or not _NOT_IN_STEELS.isdisjoint(given)


def read_cookie(given: dict[str, Any], place: str) -> Cookie | BadCookie:
    try:
        if isinstance(given, CookieLine) and given.fault:
            raise ValueError(given.fault)
        return _cookie(given)
    except ValidationError as error:
        complaint = error.errors()[0]
        reason = f"Check its {str(complaint['loc'][0])[:80]}: {complaint['msg']}."
    except ValueError as error:
        reason = str(error)
    # A name with an equals sign is likely a pasted pair, whose second half is the value.
    name = given["name"].partition("=")[0][:80] if isinstance(given.get("name"), str) else ""
    return BadCookie(place, name, _likely_domain(given), reason)


def _cookie(given: dict[str, Any]) -> Cookie:
    fields = {name: value for name, value in given.items() if value is not None and name not in _IGNORED}
    exported = _Exported.model_validate(with_one_unknown_field(_Exported, fields))
    if exported.partition_key_opaque:
        raise ValueError("Its partition ended with the page that set it.")
    domain, path, secure = _site_of(exported)
    # Firefox has this for any cookie that names no SameSite, and Chrome takes it only on a secure one.
    is_unspecified = given.get("sameSite") == "no_restriction" and not secure
    cookie = Cookie(
        **exported.model_dump(include={"name", "value", "http_only"}),
        domain=domain,
        path=path or "/",
        secure=secure,
        same_site=None if is_unspecified else exported.same_site,
        expires=None if exported.session else _in_seconds(exported.expires),
        partition_key=_partition_of(exported),
    )
    if rule := broken_rule(cookie):
        raise ValueError(rule)
    return cookie


def _site_of(exported: _Exported) -> tuple[str, str | None, bool]:
    """The domain, the path and whether it is secure. Playwright takes a url in place of all three."""
    domain, path, secure = exported.domain, exported.path, exported.secure
    if not (domain or exported.url):
        raise ValueError("It needs a domain or a url.")
    try:
        if not domain:
            url = urlsplit(exported.url or "")
            domain, secure = url.hostname or "", secure or url.scheme == "https"
            path = path or url.path[: url.path.rfind("/") + 1]
        has_subdomains = domain.startswith(".") if exported.host_only is None else not exported.host_only
        return ("." if has_subdomains else "") + canonical_host(domain.removeprefix(".")), path, secure
    except ValueError:
        raise ValueError("Its domain must be a host name, with no scheme or port.") from None


def _in_seconds(expires: float) -> float | None:
    """Some exports of Firefox's cookies count milliseconds."""
    if expires <= 0:
        return None
    return expires if expires <= _LAST_SECOND else min(expires / 1000, _LAST_SECOND)


def _partition_of(exported: _Exported) -> PartitionKey | None:
    given = exported.partition_key
    site, crossed = (
        (given.site, given.has_cross_site_ancestor)
        if isinstance(given, _Partition)
        else (given, exported.cross_site_ancestor)
    )
    try:
        return PartitionKey(top_level_site=origin_of(site), has_cross_site_ancestor=crossed) if site else None
    except ValueError:
        raise ValueError("Its partitionKey must be a site, such as https://shop.example.") from None


def _likely_domain(given: dict[str, Any]) -> str | None:
    """Of a cookie that is malformed, perhaps in that very field."""
    site = given.get("domain") or given.get("url")
    if not (isinstance(site, str) and (found := re.match(r"\s*(?:[\w-]+://)?(\.?)\.*([\w.-]+)", site[:300]))):
        return None
    try:
        return ("." if given.get("hostOnly") is False else found[1]) + canonical_host(found[2])
    except ValueError:
        return None

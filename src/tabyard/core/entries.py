"""A login as entries, one for each cookie and localStorage item, so that sessions can merge their changes.

Keys and values are JSON text in ASCII, which carries the lone surrogates that sites store.
"""

import json
import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal
from urllib.parse import urlsplit

from tabyard.core.context import Items
from tabyard.core.spec import Message

ProfileMode = Literal["default", "shared"]
Entries = dict[str, str | None]
"""None stands for one that was deleted."""
CookieFields = dict[str, Any]
"""As CDP spells them."""
WEAK = 0
"""The time of a change that gives way to any other: a new expiry date, or a value that was only found."""

_COOKIE = '["cookie"'
_OPTIONAL_FIELDS = ("httpOnly", "secure", "sameSite", "partitionKey")


class Share(Message):
    """What a browser that shares a profile is told as it starts."""

    profile_id: str
    number: int | None = None
    """The last change that it starts with. None if it starts from a state of its own."""


@dataclass(frozen=True)
class Edit:
    value: str | None = field(repr=False)
    made_at_ms: int

    @property
    def is_weak(self) -> bool:
        return self.made_at_ms == WEAK


@dataclass(frozen=True)
class News:
    """What a profile answers to a session: the changes that the session has not had."""

    number: int
    entries: Entries = field(repr=False)
    origins: Sequence[str] | None = None
    """A site profile's scope."""
    is_whole: bool = False
    """The entries are all that the profile holds, and any other is to be deleted."""
    areas: Collection[str] | None = None
    """Those for which a whole state speaks, if not all. A browser profile's files may hold others."""
    warnings: Sequence[str] = ()

    def deletes(self, key: str) -> bool:
        """If its entries lack the key."""
        return self.is_whole and (self.areas is None or is_cookie(key) or item_place(key)[0] in self.areas)


def is_cookie(key: str) -> bool:
    return key.startswith(_COOKIE)


def cookie_key(cookie: CookieFields) -> str:
    place = [cookie["domain"], cookie.get("path", "/"), cookie["name"], cookie.get("partitionKey")]
    return json.dumps(["cookie", *place], sort_keys=True)


def cookie_entries(cookies: Iterable[CookieFields]) -> dict[str, str]:
    def value(cookie: CookieFields) -> str:
        fields = {name: cookie[name] for name in _OPTIONAL_FIELDS if cookie.get(name)}
        fields |= {name: cookie[name] for name in ("name", "value", "domain")}
        if cookie.get("expires", 0) > 0:
            fields["expires"] = cookie["expires"]
        return json.dumps(fields | {"path": cookie.get("path", "/")}, sort_keys=True)

    return {cookie_key(cookie): value(cookie) for cookie in cookies}


def item_key(area: str, name: str) -> str:
    """`area` is Chrome's storage key: an origin, a slash, and any partition."""
    return json.dumps(["item", area, name])


def item_place(key: str) -> tuple[str, str]:
    _, area, name = json.loads(key)
    return area, name


def entries_of(cookies: Iterable[CookieFields], areas: Mapping[str, Items]) -> Entries:
    items: Entries = {
        item_key(area, name): json.dumps(value) for area in areas for name, value in areas[area].items()
    }
    return items | cookie_entries(cookies)


def with_entries(
    cookies: Iterable[CookieFields], areas: Mapping[str, Items], entries: Entries
) -> tuple[list[CookieFields], dict[str, Items]]:
    """The cookies and areas once the entries have been laid over them."""
    jar = {cookie_key(cookie): cookie for cookie in cookies}
    stored = {area: dict(items) for area, items in areas.items()}
    for key, value in entries.items():
        holder: dict[str, Any] = jar
        name = key
        if not is_cookie(key):
            area, name = item_place(key)
            holder = stored.setdefault(area, {})
        if value is None:
            holder.pop(name, None)
        else:
            holder[name] = json.loads(value)
    return [cookie for cookie in jar.values() if not has_expired(cookie)], stored


def has_expired(cookie: CookieFields) -> bool:
    return bool(0 < cookie.get("expires", 0) <= time.time())


def in_scope(key: str, origins: Sequence[str] | None) -> bool:
    """With no origins, as for a browser profile, everything is."""
    if origins is None:
        return True
    kind, place, *_ = json.loads(key)
    return reaches(place, origins) if kind == "cookie" else place.removesuffix("/") in origins


def reaches(domain: str, origins: Iterable[str]) -> bool:
    """Whether a cookie of this domain is sent to one of the origins, whatever their scheme or port."""
    domain = domain.strip("[]")
    for host in (urlsplit(origin).hostname or "" for origin in origins):
        with_subdomains = domain.startswith(".") and not host.rpartition(".")[2].isdigit()
        if f".{host}".endswith(domain) if with_subdomains else host == domain.removeprefix("."):
            return True
    return False

"""Playwright's storage state, read as a site profile's cookies and localStorage."""

import time
from collections.abc import Sequence
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic.alias_generators import to_camel

from tabyard.core.context import MAX_COOKIES, MAX_SITES, Cookie, Items, PartitionKey, SessionContext
from tabyard.core.cookie_rules import broken_rule
from tabyard.core.errors import INVALID_REQUEST, TabyardError
from tabyard.core.origins import canonical_host, exact_origin, origin_of
from tabyard.core.validation import Many, with_one_unknown_field
from tabyard.profiles.scope import within

_LAST_SECOND = 253402300799  # Of the year 9999, which is as far as Playwright goes.


class _Part(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel,
        extra="forbid",
        allow_inf_nan=False,
        hide_input_in_errors=True,
        use_attribute_docstrings=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _bound_complaints(cls, given: Any) -> Any:
        return with_one_unknown_field(cls, given)


class StoredCookie(_Part):
    name: str
    value: str = Field(repr=False)
    domain: str
    path: str = "/"
    expires: float = Field(-1, ge=-1, le=_LAST_SECOND)
    http_only: bool = False
    secure: bool = False
    same_site: Literal["Strict", "Lax", "None"] | None = None
    partition_key: str | None = None
    cross_site_ancestor: bool = Field(True, alias="_crHasCrossSiteAncestor")


class StoredEntry(_Part):
    name: str
    value: str = Field(repr=False)


class StoredOrigin(_Part):
    origin: str
    local_storage: Many[StoredEntry] = []
    indexed_db: list[Any] = Field([], alias="indexedDB", repr=False)
    """Accepted, and left out with a warning."""
    opfs: list[Any] = Field([], repr=False)
    """Accepted, and left out with a warning."""


class StorageState(_Part):
    # Cookies are checked one at a time, so that a refusal can give the name as well as the place.
    cookies: list[dict[str, Any]] = Field([], max_length=MAX_COOKIES, repr=False)
    """Each has name, value, domain, path, expires, httpOnly, secure, sameSite and perhaps partitionKey."""
    origins: Many[StoredOrigin] = Field([], max_length=MAX_SITES)
    credentials: list[Any] = Field([], repr=False)
    """Passkeys. Accepted, and left out with a warning."""

    def for_scope(self, scope: Sequence[str]) -> tuple[SessionContext, list[str]]:
        """What a profile of that scope keeps, and a sentence for each thing that it leaves out."""
        cookies = [_cookie(given, f"state.cookies[{index}]") for index, given in enumerate(self.cookies)]
        storage = self._local_storage()
        state = within(SessionContext(cookies=cookies, local_storage=storage), scope)
        if (cookies or storage) and not (state.cookies or state.local_storage):
            message = "Nothing in the state belongs to the profile's allowed_origins, so it was not imported."
            raise INVALID_REQUEST(message, param="state")
        fresh = [cookie for cookie in state.cookies if not cookie.expires or cookie.expires > time.time()]
        left_out = {
            "Cookies outside allowed_origins": len(cookies) - len(state.cookies),
            "Expired cookies": len(state.cookies) - len(fresh),
            "Origins outside allowed_origins": len(storage) - len(state.local_storage),
            "IndexedDB databases": sum(len(origin.indexed_db) for origin in self.origins),
            "Files of an origin's private file system": sum(len(origin.opfs) for origin in self.origins),
            "Passkeys": len(self.credentials),
        }
        warnings = [f"{what} were left out: {count}." for what, count in left_out.items() if count]
        return state.model_copy(update={"cookies": fresh}), warnings

    def _local_storage(self) -> dict[str, Items]:
        storage: dict[str, Items] = {}
        for index, stored in enumerate(self.origins):
            try:
                origin = exact_origin(stored.origin)
            except ValueError as error:
                place = f"state.origins[{index}].origin"
                raise INVALID_REQUEST(f"{place}: {error}.", param=place) from None
            for entry in stored.local_storage:
                storage.setdefault(origin, {})[entry.name] = entry.value
        return storage


def _cookie(given: dict[str, Any], place: str) -> Cookie:
    def refusal(reason: str) -> TabyardError:
        # A name with an equals sign is likely a pasted pair, whose second half is the value.
        name = given["name"].partition("=")[0][:80] if isinstance(given.get("name"), str) else ""
        return INVALID_REQUEST(f"{place}: the cookie {name!r} cannot be imported. {reason}", param=place)

    try:
        stored = StoredCookie.model_validate(given)
    except ValidationError as error:
        complaint = error.errors()[0]
        raise refusal(f"Check its {str(complaint['loc'][0])[:80]}: {complaint['msg']}.") from None
    try:
        dot = "." if stored.domain.startswith(".") else ""
        domain = dot + canonical_host(stored.domain.removeprefix("."))
    except ValueError:
        raise refusal("Its domain must be a host name, with no scheme or port.") from None
    try:
        top = stored.partition_key and origin_of(stored.partition_key)
    except ValueError:
        raise refusal("Its partitionKey must be a site, such as https://shop.example.") from None
    cookie = Cookie(
        **stored.model_dump(include={"name", "value", "http_only", "secure", "same_site"}),
        domain=domain,
        path=stored.path or "/",
        expires=stored.expires if stored.expires > 0 else None,
        partition_key=PartitionKey(top_level_site=top, has_cross_site_ancestor=stored.cross_site_ancestor)
        if top
        else None,
    )
    if rule := broken_rule(cookie):
        raise refusal(rule)
    return cookie

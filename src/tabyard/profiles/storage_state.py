"""Reads a login, in any of the forms that people have one, for a site profile or for a new session."""

import time
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic.alias_generators import to_camel

from tabyard.core.context import MAX_COOKIES, MAX_SITES, Cookie, Items, SessionContext
from tabyard.core.errors import INVALID_REQUEST
from tabyard.core.origins import exact_origin
from tabyard.core.validation import Many, explain, with_one_unknown_field
from tabyard.profiles.exported_cookies import BadCookie, is_exported, read_cookie
from tabyard.profiles.login_files import CookieLine, Unreadable, as_object, parsed
from tabyard.profiles.playwright_databases import database_from
from tabyard.profiles.scope import within

M = TypeVar("M", bound=BaseModel)
_BAD_COOKIES_NAMED = 5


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


class StoredEntry(_Part):
    name: str
    value: str = Field(repr=False)


class StoredOrigin(_Part):
    origin: str
    local_storage: Many[StoredEntry] = []
    indexed_db: list[Any] = Field([], alias="indexedDB", repr=False)
    """A site profile leaves it out, with a warning."""
    opfs: list[Any] = Field([], repr=False)
    """Accepted, and left out with a warning."""


class StorageState(_Part):
    # Cookies are checked one at a time, so that a refusal can give the name as well as the place.
    cookies: Many[dict[str, Any]] = Field([], max_length=MAX_COOKIES, repr=False)
    """Each as Playwright, Puppeteer, Selenium or a cookie-editing extension writes it."""
    origins: Many[StoredOrigin] = Field([], max_length=MAX_SITES)
    credentials: list[Any] = Field([], repr=False)
    """Passkeys. Accepted, and left out with a warning."""


GivenLogin = StorageState | Many[dict[str, Any]] | str
"""What a request's schema says of a login. The text is a file's, of any kind."""
_STATE_PARTS = StorageState.model_fields.keys()


class LoginFile:
    """Any `GivenLogin` as it was sent, or Steel's context. `param` is the field that held it."""

    def __init__(self, given: object, param: str) -> None:
        self._param = param
        try:
            if not isinstance(given, dict):
                given = parsed(given) if isinstance(given, str) else as_object(given)
        except Unreadable as problem:
            raise INVALID_REQUEST(f"{param} {problem}.", param=param) from None
        parts = {name: value for name, value in given.items() if value is not None}
        parts.pop("warnings", None)
        if "cookies" in parts:
            parts.pop("url", None)  # Some extensions note the page from which they exported.
        self._state = _validated(
            StorageState, {name: parts.pop(name) for name in _STATE_PARTS & parts.keys()}, param
        )
        self._rest = _validated(SessionContext, parts, param)
        self._given: list[dict[str, Any]] = given.get("cookies") or []

    def for_scope(self, scope: Sequence[str]) -> tuple[SessionContext, list[str]]:
        """What a profile of that scope keeps, and a sentence for each thing that it leaves out."""
        cookies, bad = self._cookies()
        for each in bad:
            probe = SessionContext(cookies=[Cookie(name="", value="", domain=each.domain or "-")])
            if each.domain is None or within(probe, scope).cookies:
                raise INVALID_REQUEST(str(each), param=each.param)
        storage = self._local_storage()
        state = within(SessionContext(cookies=cookies, local_storage=storage), scope)
        if (cookies or bad or storage) and not (state.cookies or state.local_storage):
            message = "Nothing in the state belongs to the profile's allowed_origins, so it was not imported."
            raise INVALID_REQUEST(message, param=self._param)
        fresh = _fresh(state.cookies)
        no_cookies = sum(isinstance(each, CookieLine) and bool(each.fault) for each in self._given)
        counts = {
            "Cookies outside allowed_origins": len(cookies) + len(bad) - no_cookies - len(state.cookies),
            "Lines that are neither a cookie nor a comment": no_cookies,
            "Expired cookies": len(state.cookies) - len(fresh),
            "Origins outside allowed_origins": len(storage) - len(state.local_storage),
            "sessionStorage entries": sum(map(len, self._rest.session_storage.values())),
            "IndexedDB databases": sum(map(len, self._rest.indexed_db.values()))
            + sum(len(origin.indexed_db) for origin in self._state.origins),
        }
        warnings = self._warnings(counts)
        return state.model_copy(update={"cookies": fresh}), warnings

    def for_session(self) -> SessionContext:
        """An export holds every site's cookies, so a bad one is named in `warnings` and the rest are kept."""
        cookies, bad = self._cookies()
        storage, fresh = self._local_storage(), _fresh(cookies)
        if bad and not (cookies or storage):
            raise INVALID_REQUEST(str(bad[0]), param=bad[0].param)
        databases, unread = dict(self._rest.indexed_db), 0
        for origin, stored in self._origins():
            if read := list(filter(None, map(database_from, stored.indexed_db))):
                databases[origin] = read
            unread += len(stored.indexed_db) - len(read)
        counts = {
            "More such cookies": len(bad[_BAD_COOKIES_NAMED:]),
            "Expired cookies": len(cookies) - len(fresh),
            "IndexedDB databases with values that cannot be read": unread,
        }
        warnings = [f"{each} It was left out." for each in bad[:_BAD_COOKIES_NAMED]] + self._warnings(counts)
        parts = {"cookies": fresh, "local_storage": storage, "indexed_db": databases, "warnings": warnings}
        return self._rest.model_copy(update={name: part for name, part in parts.items() if part})

    def _warnings(self, counts: dict[str, int]) -> list[str]:
        left_out = counts | {
            "Files of an origin's private file system": sum(len(each.opfs) for each in self._state.origins),
            "Passkeys": len(self._state.credentials),
        }
        return [f"{what} were left out: {count}." for what, count in left_out.items() if count]

    def _cookies(self) -> tuple[list[Cookie], list[BadCookie]]:
        cookies, bad = [], []
        for index, given in enumerate(self._given):
            place = f", line {given.number}" if isinstance(given, CookieLine) else f".cookies[{index}]"
            if isinstance(read := read_cookie(given, self._param + place), Cookie):
                cookies.append(read)
            else:
                bad.append(read)
        return cookies, bad

    def _local_storage(self) -> dict[str, Items]:
        storage = {origin: dict(items) for origin, items in self._rest.local_storage.items()}
        for origin, stored in self._origins():
            for entry in stored.local_storage:
                storage.setdefault(origin, {})[entry.name] = entry.value
        return storage

    def _origins(self) -> Iterator[tuple[str, StoredOrigin]]:
        for index, stored in enumerate(self._state.origins):
            try:
                yield exact_origin(stored.origin), stored
            except ValueError as error:
                place = f"{self._param}.origins[{index}].origin"
                raise INVALID_REQUEST(f"{place}: {error}.", param=place) from None


def as_session_context(given: object) -> object:
    """Steel's own form is passed on unread, and any fault in it is refused."""
    if isinstance(given, dict) and "origins" not in given:
        cookies = given.get("cookies")
        if not (isinstance(cookies, list) and any(map(is_exported, cookies[:MAX_COOKIES]))):
            # Those are of the read that made it, and a session's own are of its start.
            return {name: value for name, value in given.items() if name != "warnings"}
    return LoginFile(given, "sessionContext").for_session()


def _validated(model: type[M], fields: dict[str, Any], param: str) -> M:
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        located = [{**each, "loc": ("body", param, *each["loc"])} for each in error.errors()]
        raise explain(located, {param: fields}) from None


def _fresh(cookies: Sequence[Cookie]) -> list[Cookie]:
    return [cookie for cookie in cookies if not cookie.expires or cookie.expires > time.time()]

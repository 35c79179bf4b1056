"""Steel's Context: a browser's cookies and site storage, as JSON."""

import ipaddress
from typing import Annotated, Any, Literal, Self, TypeVar
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, field_validator, model_validator
from pydantic.alias_generators import to_camel

from tabyard.core.validation import Many, with_one_unknown_field

T = TypeVar("T")
MAX_SITES = 20_000
MAX_COOKIES = 5000
_DEFAULT_PORTS = {"http": 80, "https": 443}

Items = Annotated[dict[str, str], Field(fail_fast=True)]
KeyPath = str | Many[str]


class _Part(BaseModel):
    """Takes camelCase, snake_case or both at once, and reads null as absent."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        hide_input_in_errors=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _one_spelling(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        fields = dict(with_one_unknown_field(cls, given))
        for name, field in cls.model_fields.items():
            alias = field.alias or name
            spellings = [fields.pop(key) for key in (alias, name) if key in fields]
            if values := [value for value in spellings if value is not None]:
                fields[alias] = _reconcile(*values) if len(values) == 2 else values[0]
            elif spellings and field.is_required():
                fields[alias] = None
        return fields


def _reconcile(camel: Any, snake: Any) -> Any:
    """Steel's Python SDK sends the map that it received, and in snake_case a copy with the caller's edits.

    Merging those would bring back a login that the caller took out, so only unrelated maps are merged.
    """
    if not (isinstance(camel, dict) and isinstance(snake, dict)):
        return snake
    if not _entries(snake) or _entries(snake) & _entries(camel):
        return snake
    return camel | {site: _merge(camel.get(site), stored) for site, stored in snake.items()}


def _entries(sites: dict[str, Any]) -> set[tuple[str, str]]:
    return {
        (site, key)
        for site, stored in sites.items()
        for key in (stored if isinstance(stored, dict) else [""])
    }


def _merge(under: Any, over: Any) -> Any:
    return under | over if isinstance(under, dict) and isinstance(over, dict) else over


class PartitionKey(_Part):
    top_level_site: str
    has_cross_site_ancestor: bool


class Cookie(_Part):
    name: str
    value: str = Field(repr=False)
    domain: str | None = None
    """With a leading dot the cookie reaches subdomains. Without one it is for that host alone."""
    path: str | None = None
    url: str | None = None
    expires: float | None = None
    http_only: bool | None = None
    secure: bool | None = None
    session: bool | None = None
    same_site: Literal["Strict", "Lax", "None"] | None = None
    priority: Literal["Low", "Medium", "High"] | None = None
    source_scheme: Literal["Unset", "NonSecure", "Secure"] | None = None
    source_port: int | None = Field(None, ge=-1, le=65535)
    partition_key: PartitionKey | None = None
    # Chrome reports these, and they have no bearing on a cookie that is being set.
    size: int | None = None
    same_party: bool | None = None

    @model_validator(mode="after")
    def _has_a_site(self) -> Self:
        if not (self.domain or self.url):
            raise ValueError(f"the cookie {self.name[:80]!r} needs a domain or a url")
        return self


class Record(_Part):
    key: Any = Field(repr=False)
    value: Any = Field(repr=False)
    blob_files: list[Any] = []

    @field_validator("blob_files")
    @classmethod
    def _no_outside_files(cls, files: list[Any]) -> list[Any]:
        if files:
            raise ValueError("blobFiles names files without their bytes; put each in the value as a Blob")
        return files


class Index(_Part):
    name: str
    key_path: KeyPath
    unique: bool = False
    multi_entry: bool = False


class ObjectStore(_Part):
    id: int = 0
    name: str
    records: Many[Record] = []
    key_path: KeyPath | None = None
    auto_increment: bool = False
    indexes: Many[Index] = []


class IndexedDatabase(_Part):
    id: int = 0
    name: str
    data: Many[ObjectStore] = []
    version: int = Field(1, ge=1, lt=2**53)


def origins_of(site: str) -> list[str]:
    """The origins that an origin, a URL or a bare host stands for."""
    bare = "://" not in site
    try:
        url = urlsplit(f"https://{site.strip()}" if bare else site.strip())
        host, port = url.hostname, url.port
        if not host or " " in host or not host.isprintable() or url.scheme not in _DEFAULT_PORTS:
            raise ValueError
    except ValueError:
        raise ValueError(f"{site[:80]!r} is neither an http or https origin nor a host name") from None
    schemes = [url.scheme]
    # Anyone on the path can read what an http origin stores, so a public name means https alone.
    if bare and port != 443 and (port or _is_local(host)):
        schemes = ["http"] if port == 80 else ["https", "http"]
    host = f"[{host}]" if ":" in host else host
    return [f"{s}://{host}" + ("" if port in (None, _DEFAULT_PORTS[s]) else f":{port}") for s in schemes]


def _is_local(host: str) -> bool:
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        return "." not in host or host.endswith((".localhost", ".test"))


def _by_origin(sites: dict[str, T]) -> dict[str, T]:
    origins: dict[str, T] = {}
    # Bare hosts go first, so that an origin which is spelled out has the last word.
    for site in sorted(sites, key=lambda site: "://" in site):
        for origin in origins_of(site):
            origins[origin] = _merge(origins.get(origin), sites[site])
    return origins


ByOrigin = Annotated[dict[str, T], Field(max_length=MAX_SITES, fail_fast=True), AfterValidator(_by_origin)]


class SessionContext(_Part):
    cookies: Many[Cookie] = Field([], max_length=MAX_COOKIES)
    local_storage: ByOrigin[Items] = Field({}, repr=False)
    session_storage: ByOrigin[Items] = Field({}, repr=False)
    indexed_db: ByOrigin[Many[IndexedDatabase]] = Field({}, alias="indexedDB")
    warnings: Many[str] = []
    """What a read had to leave out."""

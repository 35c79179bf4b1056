"""Turns what a caller asked for, through any API, into a session's request: limits, defaults and names."""

import dataclasses
import re
from collections.abc import Sequence
from typing import Any, TypedDict, Unpack
from urllib.parse import urlsplit

from tabyard.core.errors import INVALID_REQUEST, NOT_AVAILABLE, ErrorCode
from tabyard.core.providers import ProviderAccount, ProviderRequest
from tabyard.core.settings import Settings
from tabyard.core.spec import (
    DESKTOP_DIMENSIONS,
    MOBILE_DIMENSIONS,
    Autofill,
    Blocking,
    BrowserSpec,
    Dimensions,
    Kind,
    ManagedProxy,
    Proxy,
    Rules,
)
from tabyard.hosts.providers.catalog import ADAPTERS
from tabyard.profiles.model import ProfileDefaults
from tabyard.sessions.model import Idle, Session, SessionRequest

INVALID_NAME = ErrorCode("invalid_name", 400, "The name is malformed or reserved.")
NAME_TAKEN = ErrorCode("name_taken", 409, "The name belongs to a browser of another kind, profile or route.")

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")
_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)


class BrowserOptions(TypedDict, total=False):
    """The fields of a `BrowserSpec`, as a caller gave them. None means that the request was silent."""

    kind: Kind | None
    dimensions: Dimensions | None
    mobile: bool
    user_agent: str | None
    locale: str | None
    timezone: str | None
    ca_certificates: Sequence[str]
    proxy: Proxy | ManagedProxy | None
    egress: Rules | None
    blocking: Blocking
    record: bool | None
    timeline: bool | None
    timeline_bodies: bool | None
    video: bool
    extension_ids: Sequence[str]
    credential_ids: Sequence[str]
    autofill: Autofill | None


def build_spec(profile: ProfileDefaults | None = None, /, **asked: Unpack[BrowserOptions]) -> BrowserSpec:
    """The one way to a spec, for every API: the request, else the profile, else the default."""
    given = {name: value for name, value in asked.items() if value is not None and value != ""}
    usual = {name: value for name, value in profile or () if value}
    if asked.get("mobile"):  # A profile's size is a desktop's.
        usual["dimensions"] = MOBILE_DIMENSIONS
    given["credential_ids"] = tuple(dict.fromkeys(asked.get("credential_ids", ())))
    spec = BrowserSpec.model_validate(usual | given)
    if spec.extension_ids and spec.kind is Kind.SHELL:
        raise INVALID_REQUEST(
            "extensionIds needs full Chrome: the headless shell runs none.", param="extensionIds"
        )
    size, least = spec.dimensions, MOBILE_DIMENSIONS
    if spec.mobile and (size.width < least.width or size.height < least.height):
        message = f"dimensions must be at least {least.width}x{least.height} on a mobile device."
        raise INVALID_REQUEST(message, param="dimensions")
    return spec


class Limits:
    """The limits and defaults that the operator has set for new sessions."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.idle = Idle.model_validate(settings.model_dump(include=set(Idle.model_fields)))

    def timeout_ms(self, asked: int | None) -> int:
        most = self._settings.max_timeout_seconds * 1000
        if asked is not None and asked > most:
            raise INVALID_REQUEST(
                f"timeout is at most {most} ms ({most / 3_600_000:g} hours).", param="timeout"
            )
        return asked or min(self._settings.default_timeout_seconds * 1000, most)

    def check_region(self, region: str | None) -> None:
        if region not in (None, self._settings.region):
            message = f'region must be this server\'s own, "{self._settings.region}", or be left out.'
            raise INVALID_REQUEST(message, param="region")

    def check_timeline(
        self, kept: bool | None, bodies: bool | None, names: tuple[str, str] = ("timeline", "timeline_bodies")
    ) -> None:
        """`names` are the two options as the caller's API spells them."""
        if bodies and kept is False:
            raise INVALID_REQUEST(f"{names[1]} needs the timeline, and {names[0]} is false.", param=names[1])
        if (kept or bodies) and not self._settings.timeline:
            option = names[0] if kept else names[1]
            raise NOT_AVAILABLE(f"{option} is not available: this server keeps no timelines.", param=option)


def is_id(text: str) -> bool:
    return _ID.fullmatch(text) is not None


def checked_name(name: str) -> str:
    """A name stands in for an ID in a path, so it must not be mistaken there."""
    if not _NAME.fullmatch(name):
        problem = "must be 1 to 64 ASCII letters, digits, '.', '_' or '-', and begin with a letter or digit"
    elif name == "profiles":
        problem = 'cannot be "profiles": /v1/browsers/profiles lists the profiles'
    elif is_id(name):
        problem = "cannot be a bare UUID, which would read as a session's ID. Give it a prefix"
    else:
        return name
    raise INVALID_NAME(f"name {problem}.", param="name")


def check_profile_mode(
    request: SessionRequest, names: tuple[str, str] = ("profile_mode", "profile_id")
) -> None:
    """`names` are the two options as the caller's API spells them."""
    if request.options.profile_mode == "shared" and not (request.profile_id or request.persist_profile):
        raise INVALID_REQUEST(f'{names[0]} "shared" needs {names[1]}.', param=names[0])


def check_same_browser(known: Session, request: SessionRequest, *, any_kind: bool) -> None:
    if not any_kind and known.spec.kind is not request.spec.kind:
        raise NAME_TAKEN(
            f"{known.name} is a {known.spec.kind} browser, not {request.spec.kind}.", param="name"
        )
    if request.profile_id and request.profile_id != (known.profile and known.profile.profile_id):
        raise NAME_TAKEN(f"{known.name} was not started from that profile.", param="name")
    if request.options.profile_mode == "shared" != known.options.profile_mode:
        raise NAME_TAKEN(f"{known.name} does not share its profile, and that is fixed.", param="profile_mode")
    # Its traffic would go where the caller has just said that it must not.
    for field, asked, had in (
        ("proxy", request.spec.proxy, known.spec.proxy),
        ("egress", request.spec.egress, known.spec.egress),
    ):
        if asked and not had:
            raise NAME_TAKEN(f"{known.name} has no {field}. Set it with PATCH first.", param=field)
    if option := unmet_option(
        known,
        asked_record(request.spec),
        request.spec.timeline,
        request.spec.timeline_bodies,
        request.spec.video,
    ):
        raise NAME_TAKEN(f"{known.name} was made without that {option} option, which is fixed.", param=option)


def asked_record(spec: BrowserSpec) -> bool | None:
    """None if the request was silent, which leaves it to the project."""
    return spec.record if "record" in spec.model_fields_set else None


def unmet_option(
    known: Session, record: bool | None, kept: bool | None, bodies: bool | None, video: bool
) -> str | None:
    """The option that a browser which exists already would not honour."""
    if record not in (None, known.spec.record):
        return "record"
    if video and not known.spec.video:
        return "video"
    if kept is False and known.spec.timeline:
        return "timeline"
    return "timeline_bodies" if bodies and not known.spec.timeline_bodies else None


def on_provider(request: SessionRequest, account: ProviderAccount) -> SessionRequest:
    """The request for its project's provider, from an API that does not speak in Steel's options."""
    adapter, spec = ADAPTERS[account.kind], request.spec
    if request.options.timeout_ms is None:
        raise adapter.lacks(
            "A browser that sleeps", "provider", 'Send "provider": "tabyard" to /v1/browsers.'
        )
    if request.profile_id:
        raise adapter.lacks("profile_id")
    passed_on = {"kind", "dimensions", "user_agent", "timeline", "timeline_bodies"}
    if beyond := spec.model_dump(exclude_defaults=True, exclude=passed_on):
        raise adapter.lacks(next(iter(beyond)))
    options: dict[str, Any] = {"userAgent": spec.user_agent} if spec.user_agent else {}
    if spec.dimensions != DESKTOP_DIMENSIONS:
        options["dimensions"] = spec.dimensions.model_dump()
    provider_request = ProviderRequest(
        account=account, timeout_ms=request.options.timeout_ms, options=options
    )
    adapter.check(provider_request)
    return dataclasses.replace(request, provider=provider_request)


def require_local_browser(session: Session, feature: str) -> Session:
    if session.provider:
        raise ADAPTERS[session.provider.kind].lacks(feature)
    return session


def carries_login(spec: BrowserSpec, url: str) -> bool:
    return spec.has_credentials or "@" in urlsplit(url).netloc

"""Reads Steel's create request into a session request. Each option is honoured, or refused by name."""

import math
from typing import Annotated, Any, Literal, TypeVar
from uuid import UUID

from pydantic import BeforeValidator, Field

from tabyard.accounts.callers import Caller
from tabyard.api.bodies import CamelBody
from tabyard.api.network import Bandwidth, ProxyOptions, RulesBody, read_blocking, read_rules
from tabyard.api.services import Services
from tabyard.core.context import SessionContext
from tabyard.core.entries import ProfileMode
from tabyard.core.errors import INVALID_REQUEST, NOT_AVAILABLE, TabyardError
from tabyard.core.fields import Certificate, KindName, Locale, Metadata, Timezone, UserAgent
from tabyard.core.logins import CredentialIds
from tabyard.core.spec import Autofill, Dimensions, Kind
from tabyard.credentials.model import DEFAULT_NAMESPACE
from tabyard.profiles.storage_state import GivenLogin, as_session_context
from tabyard.sessions.model import Api, Options, SessionRequest
from tabyard.sessions.requests import check_profile_mode

T = TypeVar("T")
Milliseconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Pixels = Annotated[int, Field(ge=200, le=7680)]
StartingContext = Annotated[SessionContext, BeforeValidator(as_session_context, SessionContext | GivenLogin)]
Unavailable = Annotated[Any, Field(description="For a provider that has it. Our own browsers refuse it.")]


class DimensionsBody(CamelBody):
    width: Pixels
    height: Pixels

    def read(self) -> Dimensions:
        return Dimensions(width=self.width, height=self.height)


class DeviceConfig(CamelBody):
    device: Literal["desktop", "mobile"] = "desktop"


class DebugConfig(CamelBody):
    interactive: bool = Field(True, description="False leaves the session without an interactive link.")
    system_cursor: bool = False


class StealthConfig(CamelBody):
    auto_captcha_solving: bool = False
    humanize_interactions: bool = False
    skip_fingerprint_injection: bool = True


class CredentialOptions(CamelBody):
    """Even an empty object turns on the filling of login forms, from the session's `namespace`."""

    auto_submit: bool = True
    blur_fields: bool = True
    """False leaves the username readable. A password is always masked."""
    exact_origin: bool = True
    """False also fills forms on subdomains of a credential's origin."""


class Extension(CamelBody):
    """Tabyard's own options."""

    kind: KindName | None = None
    locale: Locale | None = None
    timezone: Timezone | None = None
    metadata: Metadata = Field(default_factory=dict)
    provider: str | None = Field(None, max_length=64)
    """A provider key's name, or `tabyard`. By default, the project's choice."""
    on_inactive: Literal["release", "hibernate"] = "release"
    on_crash: Literal["end", "recover"] = "end"
    profile_mode: ProfileMode = "default"
    """`shared` keeps the profile's cookies and localStorage in step among all the sessions that share it."""
    record: bool = False
    """Keep a recording of the session. If this is left out, a project may record it all the same."""
    timeline: bool | None = None
    """False keeps no timeline of the session."""
    timeline_bodies: bool = False
    """Keep the bodies of requests and responses in the timeline too."""
    video: bool = False
    """Keep a video of what the browser shows."""
    egress: RulesBody | None = None
    credential_ids: CredentialIds = Field(default_factory=list)
    """Those that a `type` action's placeholders may name."""


class CreateSession(ProxyOptions):
    session_id: UUID | None = None
    timeout: Milliseconds | None = Field(None, description="The session's lifetime in milliseconds.")
    inactivity_timeout: Milliseconds | None = None
    user_agent: UserAgent | None = None
    dimensions: DimensionsBody | None = None
    device_config: DeviceConfig = DeviceConfig()
    session_context: StartingContext | None = None
    """Steel's context, Playwright's storage state, a list of cookies, or the text of a login file."""
    region: str | None = None
    namespace: str | None = Field(None, max_length=128)
    project_id: str | None = None
    headless: bool | None = None
    fullscreen: bool = False
    ca_certificates: list[Certificate] = Field([], max_length=16)
    debug_config: DebugConfig = DebugConfig()
    stealth_config: StealthConfig = StealthConfig()
    concurrency: int = 1
    profile_id: str | None = Field(None, max_length=64)
    persist_profile: bool = False
    credentials: CredentialOptions | None = None
    block_ads: bool | None = None
    optimize_bandwidth: bool | Bandwidth | None = None
    tabyard: Extension | None = None
    kuiper: Extension | None = Field(None, description="Another name for `tabyard`.")

    solve_captcha: bool | None = None
    """For a provider that has it."""
    extensions: Unavailable = None
    extension_ids: list[str] | None = Field(None, max_length=100)
    """The project's extensions, or `all_ext` for all of them. At a provider, that provider's own."""
    is_selenium: Annotated[Any, Field(description="It is meant for Selenium, at `/selenium`.")] = None
    stealth: Unavailable = None
    experimental_features: Unavailable = None


def not_available(option: str) -> TabyardError:
    return NOT_AVAILABLE(f"{option} is not available on this Tabyard.", param=option)


def one_extension(tabyard: T | None, kuiper: T | None) -> T | None:
    if tabyard and kuiper:
        raise INVALID_REQUEST("tabyard and kuiper are two names for one object. Send one.", param="kuiper")
    return tabyard or kuiper


async def read_own_request(
    body: CreateSession, extension: Extension, prefix: str, caller: Caller, services: Services
) -> SessionRequest:
    _refuse_unavailable(body, extension, prefix)
    limits = services.sessions.limits
    limits.check_region(body.region)
    if extension.on_inactive == "hibernate" and body.inactivity_timeout is None:
        raise INVALID_REQUEST(f"{prefix}.onInactive needs an inactivityTimeout.", param="inactivityTimeout")
    if (
        extension.profile_mode == "shared"
        and "persist_profile" in body.model_fields_set
        and not body.persist_profile
    ):
        message = f'persistProfile false contradicts {prefix}.profileMode "shared", which saves each change.'
        raise INVALID_REQUEST(message, param="persistProfile")
    spec = await services.sessions.build_spec(
        caller,
        body.profile_id,
        kind=_kind(body.headless, extension.kind, prefix),
        dimensions=body.dimensions.read() if body.dimensions else None,
        mobile=body.device_config.device == "mobile",
        user_agent=body.user_agent,
        locale=extension.locale,
        timezone=extension.timezone,
        ca_certificates=body.ca_certificates,
        proxy=await body.read_proxy(caller, services, body.session_id),
        egress=read_rules(extension.egress),
        blocking=read_blocking(body.block_ads, body.optimize_bandwidth),
        record=extension.record if "record" in extension.model_fields_set else None,
        timeline=extension.timeline,
        timeline_bodies=extension.timeline_bodies,
        video=extension.video,
        extension_ids=await services.extensions.chosen(caller.project_id, body.extension_ids or ()),
        credential_ids=extension.credential_ids,
        autofill=Autofill(namespace=body.namespace or DEFAULT_NAMESPACE, **body.credentials.model_dump())
        if body.credentials
        else None,
    )
    options = Options(
        timeout_ms=limits.timeout_ms(_whole(body.timeout)),
        inactivity_ms=_whole(body.inactivity_timeout),
        on_inactive=extension.on_inactive,
        on_crash=extension.on_crash,
        namespace=body.namespace,
        interactive=body.debug_config.interactive,
        fullscreen=body.fullscreen,
        is_selenium=bool(body.is_selenium),
        profile_mode=extension.profile_mode,
    )
    request = SessionRequest(
        Api.STEEL,
        spec,
        options,
        id=str(body.session_id) if body.session_id else None,
        metadata=extension.metadata,
        context=body.session_context,
        profile_id=body.profile_id or None,
        persist_profile=body.persist_profile,
        own_browser=True,
    )
    check_profile_mode(request, (f"{prefix}.profileMode", "profileId or persistProfile"))
    return request


def _refuse_unavailable(body: CreateSession, extension: Extension, prefix: str) -> None:
    asked = {
        "solveCaptcha": body.solve_captcha,
        "extensions": body.extensions,
        "stealth": body.stealth,
        "stealthConfig.autoCaptchaSolving": body.stealth_config.auto_captcha_solving,
        "stealthConfig.humanizeInteractions": body.stealth_config.humanize_interactions,
        "stealthConfig.skipFingerprintInjection": not body.stealth_config.skip_fingerprint_injection,
        "debugConfig.systemCursor": body.debug_config.system_cursor,
        "experimentalFeatures": body.experimental_features,
        "concurrency": body.concurrency != 1,
    }
    for option, wanted in asked.items():
        if wanted:
            raise not_available(option)


def _kind(headless: bool | None, kind: Kind | None, prefix: str) -> Kind:
    if kind is None:
        return Kind.HEADFUL if headless is False else Kind.HEADLESS
    if headless is (kind is Kind.HEADFUL):
        raise INVALID_REQUEST(f'headless contradicts {prefix}.kind "{kind}". Send one.', param="headless")
    return kind


def _whole(milliseconds: float | None) -> int | None:
    return None if milliseconds is None else math.ceil(milliseconds)

"""Decides where a session made through Steel's API runs, and reads its request for a provider."""

import math

from tabyard.accounts.callers import Caller
from tabyard.api.services import Services
from tabyard.api.steel.session_request import CreateSession, Extension, one_extension, read_own_request
from tabyard.core.context import SessionContext
from tabyard.core.providers import ProviderAccount, ProviderRequest
from tabyard.core.spec import DESKTOP_DIMENSIONS, BrowserSpec, Dimensions, Kind
from tabyard.hosts.providers.catalog import ADAPTERS
from tabyard.sessions.model import Api, Options, SessionRequest

_NOT_PASSED_ON = {"session_id", "project_id", "timeout", "tabyard", "kuiper", "profile_id", "persist_profile"}
_ANYWHERE = {"provider", "metadata", "timeline", "timeline_bodies"}


async def read_request(body: CreateSession, caller: Caller, services: Services) -> SessionRequest:
    extension = one_extension(body.tabyard, body.kuiper) or Extension()
    prefix = "kuiper" if body.kuiper else "tabyard"
    names = (f"{prefix}.timeline", f"{prefix}.timelineBodies")
    services.sessions.limits.check_timeline(extension.timeline, extension.timeline_bodies, names)
    if account := await services.providers.account_for(caller, extension.provider, f"{prefix}.provider"):
        return _for_provider(body, extension, prefix, account, services)
    return await read_own_request(body, extension, prefix, caller, services)


def _for_provider(
    body: CreateSession, extension: Extension, prefix: str, account: ProviderAccount, services: Services
) -> SessionRequest:
    adapter = ADAPTERS[account.kind]
    ours_alone = {
        "profileId": body.profile_id,
        "persistProfile": body.persist_profile,
        **{
            f"{prefix}.{name}": True
            for name in extension.model_dump(by_alias=True, exclude_defaults=True, exclude=_ANYWHERE)
        },
    }
    if option := next((name for name, asked in ours_alone.items() if asked), None):
        raise adapter.lacks(option)
    body.check_one_proxy()
    options = body.model_dump(by_alias=True, exclude_unset=True, exclude=_NOT_PASSED_ON)
    options.get("sessionContext", {}).pop("warnings", None)
    if body.region == services.settings.region:
        del options["region"]
    if body.inactivity_timeout:
        options["inactivityTimeout"] = math.ceil(body.inactivity_timeout)
    timeout_ms = math.ceil(body.timeout) if body.timeout else services.sessions.limits.timeout_ms(None)
    provider_request = ProviderRequest(account=account, timeout_ms=timeout_ms, options=options)
    adapter.check(provider_request)
    spec = BrowserSpec(
        kind=Kind.HEADLESS if body.headless else Kind.HEADFUL,
        dimensions=Dimensions(**body.dimensions.model_dump()) if body.dimensions else DESKTOP_DIMENSIONS,
        mobile=body.device_config.device == "mobile",
        timeline=extension.timeline is not False,
        timeline_bodies=extension.timeline_bodies,
    )
    kept = Options(
        timeout_ms=timeout_ms,
        inactivity_ms=options.get("inactivityTimeout"),
        namespace=body.namespace,
        interactive=body.debug_config.interactive,
        fullscreen=body.fullscreen,
    )
    session_id = str(body.session_id) if body.session_id else None
    # The provider is given the context. Only what reading it left out stays with us.
    left_out = body.session_context.warnings if body.session_context else None
    return SessionRequest(
        Api.STEEL,
        spec,
        kept,
        id=session_id,
        metadata=extension.metadata,
        provider=provider_request,
        context=SessionContext(warnings=left_out) if left_out else None,
    )

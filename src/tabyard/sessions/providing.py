"""Sends a session of any face to its project's provider, if it has one."""

import dataclasses
from typing import Any

from tabyard.core.providers import ProviderAccount, ProviderOrder
from tabyard.core.spec import DESKTOP_DIMENSIONS
from tabyard.hosts.providers.catalog import ADAPTERS
from tabyard.sessions.model import Session, SessionRequest


def on_provider(request: SessionRequest, account: ProviderAccount) -> SessionRequest:
    """For the faces that do not speak in Steel's options."""
    adapter, spec = ADAPTERS[account.kind], request.spec
    if request.options.timeout_ms is None:
        raise adapter.lacks(
            "A browser that sleeps", "provider", 'Send "provider": "tabyard" to /v1/browsers.'
        )
    if request.profile_id:
        raise adapter.lacks("profile_id")
    passed_on = {"kind", "dimensions", "user_agent"}
    if beyond := spec.model_dump(exclude_defaults=True, exclude=passed_on):
        raise adapter.lacks(next(iter(beyond)))
    options: dict[str, Any] = {"userAgent": spec.user_agent} if spec.user_agent else {}
    if spec.dimensions != DESKTOP_DIMENSIONS:
        options["dimensions"] = spec.dimensions.model_dump()
    order = ProviderOrder(account=account, timeout_ms=request.options.timeout_ms, options=options)
    adapter.check(order)
    return dataclasses.replace(request, provider=order)


def require_own(session: Session, feature: str) -> Session:
    if session.provider:
        raise ADAPTERS[session.provider.kind].lacks(feature)
    return session

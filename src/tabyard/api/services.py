"""What a route may call."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from fastapi import Depends
from starlette.requests import HTTPConnection

from tabyard.accounts.service import Accounts
from tabyard.core.settings import Settings

if TYPE_CHECKING:
    from tabyard.accounts.members import Members
    from tabyard.accounts.providers import Providers
    from tabyard.credentials.service import Credentials
    from tabyard.files.service import Files
    from tabyard.hosts.providers.host import ProviderHost
    from tabyard.profiles.service import Profiles
    from tabyard.recordings.service import Recordings
    from tabyard.runs.service import Runs
    from tabyard.sessions.handoffs import Handoffs
    from tabyard.sessions.idempotency import Idempotency
    from tabyard.sessions.service import Sessions
    from tabyard.sessions.steward import Steward
    from tabyard.tools.service import Tools
    from tabyard.usage.service import Usage


@dataclass(frozen=True)
class Services:
    settings: Settings
    accounts: Accounts
    sessions: "Sessions"
    files: "Files"
    profiles: "Profiles"
    idempotency: "Idempotency"
    tools: "Tools"
    handoffs: "Handoffs"
    recordings: "Recordings"
    members: "Members"
    usage: "Usage"
    providers: "Providers"
    provider_host: "ProviderHost"
    credentials: "Credentials"
    runs: "Runs"
    steward: "Steward"
    warm: Callable[[], Awaitable[int]]
    """Parked browsers. It raises while no session can be made."""
    put_away: Callable[[], Awaitable[None]]
    """Hibernates every session, as the server stops."""


async def services_of(connection: HTTPConnection) -> Services:
    # Dependencies are coroutines throughout: FastAPI would run a plain function in a thread.
    services: Services = connection.app.state.services
    return services


Served = Annotated[Services, Depends(services_of)]

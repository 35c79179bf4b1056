"""Holds the services that routes call, and gives them to a route as a dependency."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from fastapi import Depends
from starlette.requests import HTTPConnection

from tabyard.accounts.service import Accounts
from tabyard.core.jobs import Supervisor
from tabyard.core.settings import Settings

if TYPE_CHECKING:
    from tabyard.accounts.members import Members
    from tabyard.accounts.providers import Providers
    from tabyard.credentials.service import Credentials
    from tabyard.erasing.service import Eraser
    from tabyard.extensions.service import Extensions
    from tabyard.files.service import Files
    from tabyard.hosts.providers.host import ProviderHost
    from tabyard.profiles.service import Profiles
    from tabyard.recordings.service import Recordings
    from tabyard.runs.service import Runs
    from tabyard.sessions.handoffs import Handoffs
    from tabyard.sessions.idempotency import Idempotency
    from tabyard.sessions.losses import Losses
    from tabyard.sessions.manager import SessionManager
    from tabyard.sessions.search import SessionSearch
    from tabyard.sessions.service import Sessions
    from tabyard.tools.service import Tools
    from tabyard.usage.service import Usage
    from tabyard.videos.service import Videos


@dataclass(frozen=True)
class Services:
    settings: Settings
    accounts: Accounts
    sessions: "Sessions"
    search: "SessionSearch"
    files: "Files"
    profiles: "Profiles"
    idempotency: "Idempotency"
    tools: "Tools"
    handoffs: "Handoffs"
    recordings: "Recordings"
    videos: "Videos"
    extensions: "Extensions"
    eraser: "Eraser"
    members: "Members"
    usage: "Usage"
    providers: "Providers"
    provider_host: "ProviderHost"
    credentials: "Credentials"
    runs: "Runs"
    manager: "SessionManager"
    losses: "Losses"
    jobs: Supervisor
    warm: Callable[[], Awaitable[int]]
    """Parked browsers. It raises while no session can be made."""
    drain: Callable[[], Awaitable[None]]
    """Lets work in flight finish and hibernates every session, as the server stops."""


async def services_of(connection: HTTPConnection) -> Services:
    # Dependencies are coroutines throughout: FastAPI would run a plain function in a thread.
    services: Services = connection.app.state.services
    return services


Served = Annotated[Services, Depends(services_of)]

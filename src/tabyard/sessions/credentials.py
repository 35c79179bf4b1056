"""Keeps each browser's credentials the same as the store's."""

import contextlib
from collections.abc import Sequence

from tabyard.accounts.callers import FORBIDDEN, Caller, Scope
from tabyard.core.errors import INVALID_REQUEST
from tabyard.core.logins import MAX_CREDENTIAL_IDS, Logins
from tabyard.core.spec import BrowserSpec, Proxy
from tabyard.credentials.service import Credentials
from tabyard.hosts.commands.configure import GiveLogins
from tabyard.hosts.protocol import BrowserGone, BrowserHost
from tabyard.sessions.model import Session
from tabyard.sessions.records import Records
from tabyard.sessions.requests import require_local_browser


def check_may_intercept(caller: Caller, spec: BrowserSpec) -> None:
    """Whoever chooses a browser's proxy or its trusted roots can play a credential's site."""
    can_intercept = spec.ca_certificates or isinstance(spec.proxy, Proxy)
    if spec.has_credentials and can_intercept and not caller.can(Scope.URL):
        raise FORBIDDEN("Credentials together with your own proxy or caCertificates need the url scope.")


class SessionCredentials:
    def __init__(self, credentials: Credentials, records: Records, host: BrowserHost) -> None:
        self._credentials = credentials
        self._records = records
        self._host = host

    async def require(self, caller: Caller, ids: Sequence[str]) -> None:
        await self._credentials.require(caller, ids)

    async def of(self, session: Session) -> Logins | None:
        return await self._credentials.logins_for(session.project_id, session.spec)

    async def spec_for_fork(self, source: Session) -> BrowserSpec:
        """A fork is given no credential, and goes on hiding its source's passwords."""
        spec, held = source.spec, await self.of(source) or Logins()
        ids = {*spec.credential_ids, *spec.concealed_ids, *(login.id for login in held.filled)}
        return spec.model_copy(
            update={"credential_ids": (), "autofill": None, "concealed_ids": tuple(sorted(ids))}
        )

    async def add(self, caller: Caller, session: Session, ids: Sequence[str]) -> Session:
        """Let the session use more credentials. The caller holds its lock."""
        if not ids:
            return session
        await self.require(caller, ids)
        had = require_local_browser(session, "credential_ids").spec.credential_ids
        # Those that have been deleted make room.
        lasting = [login.id for login in (await self.of(session) or Logins()).named]
        wanted = tuple(dict.fromkeys([*(each for each in had if each in lasting), *ids]))
        if len(wanted) > MAX_CREDENTIAL_IDS:
            message = f"A session may be given at most {MAX_CREDENTIAL_IDS} credentials."
            raise INVALID_REQUEST(message, param="credential_ids")
        if wanted != had:
            spec = session.spec.model_copy(update={"credential_ids": wanted})
            check_may_intercept(caller, spec)
            session = await self._records.change(session, spec=spec)
            await self.refresh(session)
        return session

    async def refresh(self, session: Session, given: Logins | None = None) -> None:
        """Reads again after each delivery, so that an older one cannot overtake a change."""
        with contextlib.suppress(BrowserGone):
            while (latest := await self.of(session)) and latest != given:
                await self._host.perform(session.id, GiveLogins(logins=latest))
                given = latest

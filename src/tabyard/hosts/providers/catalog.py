"""Lists the provider adapters, and holds the HTTP client that they share."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Iterable
from typing import TYPE_CHECKING

from tabyard.core.providers import ProviderAccount
from tabyard.egress.network import Network
from tabyard.hosts.providers.adapter import Adapter
from tabyard.hosts.providers.anchor import Anchor
from tabyard.hosts.providers.api import Api
from tabyard.hosts.providers.browser_use import BrowserUse
from tabyard.hosts.providers.browserbase import Browserbase
from tabyard.hosts.providers.hyperbrowser import Hyperbrowser
from tabyard.hosts.providers.kernel import Kernel
from tabyard.hosts.providers.steel import Steel

if TYPE_CHECKING:
    import httpx2

_ALL: tuple[type[Adapter], ...] = (Steel, Browserbase, Kernel, Hyperbrowser, Anchor, BrowserUse)
ADAPTERS = {adapter.kind: adapter for adapter in _ALL}


class Adapters:
    def __init__(self, network: Network) -> None:
        self.network = network
        self._client: httpx2.AsyncClient | None = None
        self._opening = asyncio.Lock()

    @contextlib.asynccontextmanager
    async def use(self, account: ProviderAccount, secrets: Iterable[str] = ()) -> AsyncIterator[Adapter]:
        """Inside, an answer of an unexpected shape is the provider's failure."""
        async with self._opening:
            self._client = self._client or await asyncio.to_thread(self._open)
        kind = ADAPTERS[account.kind]
        api = Api(
            self._client, kind.title, kind.address(account), kind.headers(account), [account.key, *secrets]
        )
        try:
            yield kind(api, account)
        except (LookupError, TypeError, AttributeError, ValueError):
            raise api.failure("gave an answer that could not be read") from None

    async def close(self) -> None:
        if self._client:
            await self._client.aclose()

    def _open(self) -> "httpx2.AsyncClient":
        from http.cookiejar import CookieJar, DefaultCookiePolicy

        import httpx2

        from tabyard.egress.transport import DialledTransport

        # Organisations share this client, so it keeps no cookie.
        no_cookies = CookieJar(DefaultCookiePolicy(allowed_domains=[]))
        return httpx2.AsyncClient(
            transport=DialledTransport(self.network),
            timeout=None,
            trust_env=False,
            cookies=no_cookies,
            headers={"User-Agent": "Tabyard", "Accept": "application/json", "Accept-Encoding": "identity"},
        )

"""Downloads a URL for a caller, under the same policy as a browser's traffic."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Sequence
from typing import TYPE_CHECKING

from tabyard.core.errors import INVALID_REQUEST
from tabyard.egress.network import UNREACHABLE, Dialler

if TYPE_CHECKING:
    import httpx2

MAX_REDIRECTS = 10
STALL_SECONDS = 30
TOTAL_SECONDS = 600


@contextlib.asynccontextmanager
async def fetch(
    network: Dialler, url: str, ca_certificates: Sequence[str] = ()
) -> AsyncIterator["httpx2.Response"]:
    """GET `url` and yield the final response, whatever its status, with its body still to be read.

    Errors name the host alone, since the rest of a URL may hold a secret.
    """
    client = await asyncio.to_thread(_new_client, network, ca_certificates)
    import httpx2

    try:
        request = client.build_request("GET", url)
    except (httpx2.InvalidURL, ValueError):
        request = None
    if request is None or not _is_web(request.url):
        raise INVALID_REQUEST("The address to fetch must be a well-formed http or https URL.")
    failed = f"Could not fetch from {request.url.host}"
    try:
        async with client, asyncio.timeout(TOTAL_SECONDS):
            # Followed here because the client would read each redirect's body, however long, into memory.
            for _ in range(1 + MAX_REDIRECTS):
                async with contextlib.aclosing(await client.send(request, stream=True)) as response:
                    if response.next_request is None:
                        yield response
                        return
                request = response.next_request
                if not _is_web(request.url):
                    raise UNREACHABLE(f"{failed}: it redirects to an address that is not http or https.")
            raise UNREACHABLE(f"{failed}: it redirects more than {MAX_REDIRECTS} times.")
    except (TimeoutError, httpx2.TimeoutException):
        raise UNREACHABLE(f"{failed}: it took too long to answer.") from None
    except httpx2.ConnectError as error:
        raise UNREACHABLE(f"{failed}: TLS failed ({error}).") from None
    except (httpx2.RequestError, httpx2.InvalidURL):
        raise UNREACHABLE(f"{failed}: its answer was malformed or cut short.") from None


def _is_web(url: "httpx2.URL") -> bool:
    return url.scheme in ("http", "https") and bool(url.host)


def _new_client(network: Dialler, ca_certificates: Sequence[str]) -> "httpx2.AsyncClient":
    """Runs in a thread: the imports and the certificate store are both slow to load."""
    import httpx2

    from tabyard.egress.transport import DialledTransport

    return httpx2.AsyncClient(
        transport=DialledTransport(network, ca_certificates),
        timeout=STALL_SECONDS,
        trust_env=False,
        headers={"User-Agent": "Tabyard", "Accept-Encoding": "identity"},
    )

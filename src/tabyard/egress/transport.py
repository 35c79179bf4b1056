"""An httpx2 transport whose every connection is dialled by the network. Import it on first use."""

from collections.abc import Iterable, Sequence

import httpcore2
import httpx2
from anyio.abc import SocketStream
from httpcore2._backends.anyio import AnyIOStream

from tabyard.egress.network import Dialler


class DialledTransport(httpx2.AsyncHTTPTransport):
    def __init__(self, network: Dialler, ca_certificates: Sequence[str] = ()) -> None:
        tls = httpx2.create_ssl_context()
        for pem in ca_certificates:
            tls.load_verify_locations(cadata=pem)
        # The base class only builds this pool, and has no argument for its backend.
        self._pool = httpcore2.AsyncConnectionPool(
            tls, max_connections=1000, keepalive_expiry=5, network_backend=_Backend(network)
        )


class _Backend(httpcore2.AsyncNetworkBackend):
    def __init__(self, network: Dialler) -> None:
        self._network = network

    async def connect_tcp(
        self,
        host: str,
        port: int,
        timeout: float | None = None,
        local_address: str | None = None,
        socket_options: Iterable[object] | None = None,
    ) -> httpcore2.AsyncNetworkStream:
        return AnyIOStream(await SocketStream.from_socket(await self._network.dial(host, port)))

"""Asks a proxy for a tunnel. The name goes to the proxy unresolved."""

import asyncio
import base64
import contextlib
import socket
import ssl
from collections.abc import Callable
from ipaddress import IPv4Address

import h11

from tabyard.core.spec import Proxy
from tabyard.core.tasks import Tasks
from tabyard.egress.network import endpoint
from tabyard.egress.policy import literal

Count = Callable[[int, int], None]
"""Hears of bytes sent and received."""

_READ_BYTES = 256 * 1024
_SOCKS5, _NO_AUTHENTICATION, _PASSWORD = 5, 0, 2
_SOCKS_FAILURES = {
    2: "not allowed by its rules",
    3: "network unreachable",
    4: "host unreachable",
    5: "connection refused",
    6: "timed out",
    7: "command not supported",
    8: "address type not supported",
}


class NoTunnel(Exception):
    """What the proxy did, in our own words: its own might echo a credential."""


class Handshake:
    def __init__(self, sock: socket.socket, proxy: Proxy, count: Count) -> None:
        self._sock = sock
        self._proxy = proxy
        self._count = count

    async def open(self, host: str, port: int) -> bytes:
        """Returns whatever the site has already said."""
        return await (self._socks if self._proxy.scheme == "socks5" else self._connect)(host, port)

    async def _connect(self, host: str, port: int) -> bytes:
        proxy, target, http = self._proxy, endpoint(host, port), h11.Connection(h11.CLIENT)
        headers = [("Host", target)]
        if proxy.username is not None:
            token = base64.b64encode(proxy.username + b":" + proxy.password).decode()
            headers.append(("Proxy-Authorization", f"Basic {token}"))
        try:
            await self._send(http.send(h11.Request(method="CONNECT", target=target, headers=headers)))
            http.send(h11.EndOfMessage())
            while not isinstance(event := http.next_event(), h11.Response):
                if event is h11.NEED_DATA:
                    http.receive_data(await self._receive(_READ_BYTES))
        except h11.ProtocolError:
            raise NoTunnel("it did not answer in HTTP") from None
        if event.status_code == 407:
            raise NoTunnel("it answered 407, refusing the user name and password")
        if not 200 <= event.status_code < 300:
            raise NoTunnel(f"it answered {event.status_code}")
        return http.trailing_data[0]

    async def _socks(self, host: str, port: int) -> bytes:
        username, password = self._proxy.username, self._proxy.password
        methods = [_NO_AUTHENTICATION] if username is None else [_NO_AUTHENTICATION, _PASSWORD]
        await self._send(bytes([_SOCKS5, len(methods), *methods]))
        version, method = await self._exactly(2)
        if version != _SOCKS5:
            raise NoTunnel("it did not answer in SOCKS5")
        if method not in methods:
            raise NoTunnel("it wants a user name and password, or another way to sign in")
        if method == _PASSWORD and username is not None:
            await self._send(bytes([1, len(username), *username, len(password), *password]))
            if (await self._exactly(2))[1]:
                raise NoTunnel("it refused the user name and password")
        if address := literal(host):
            target = bytes([1 if isinstance(address, IPv4Address) else 4, *address.packed])
        else:
            name = host.encode("ascii", "replace")[:255]
            target = bytes([3, len(name), *name])
        await self._send(bytes([_SOCKS5, 1, 0]) + target + port.to_bytes(2))
        _, status, _, form = await self._exactly(4)
        if status:
            raise NoTunnel(f"it answered {status} ({_SOCKS_FAILURES.get(status, 'general failure')})")
        await self._exactly(({1: 4, 4: 16}.get(form) or (await self._exactly(1))[0]) + 2)
        return b""

    async def _send(self, data: bytes) -> None:
        await asyncio.get_running_loop().sock_sendall(self._sock, data)
        self._count(len(data), 0)

    async def _receive(self, most: int) -> bytes:
        if not (data := await asyncio.get_running_loop().sock_recv(self._sock, most)):
            raise NoTunnel("it closed the connection")
        self._count(0, len(data))
        return data

    async def _exactly(self, count: int) -> bytes:
        data = b""
        while len(data) < count:
            data += await self._receive(count - len(data))
        return data


def socket_pair() -> tuple[socket.socket, socket.socket]:
    pair = socket.socketpair()
    for end in pair:
        end.setblocking(False)
    return pair


async def secured(sock: socket.socket, host: str, tls: ssl.SSLContext, tasks: Tasks) -> socket.socket:
    """A plain socket whose bytes cross `sock` inside TLS, so that the rest need not tell the two apart."""
    try:
        outer = await asyncio.open_connection(sock=sock, ssl=tls, server_hostname=host, limit=_READ_BYTES)
    except ssl.SSLCertVerificationError as error:
        raise NoTunnel(f"its certificate is not trusted ({error.verify_message})") from None
    except ssl.SSLError:
        raise NoTunnel("it did not answer in TLS") from None
    near, far = socket_pair()
    tasks.spawn(_bridge(far, *outer))
    return near


async def _bridge(far: socket.socket, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    loop = asyncio.get_running_loop()

    async def inward() -> None:
        with contextlib.suppress(OSError):
            while data := await reader.read(_READ_BYTES):
                await loop.sock_sendall(far, data)
        with contextlib.suppress(OSError):
            far.shutdown(socket.SHUT_WR)

    receiving = asyncio.create_task(inward())
    try:
        with contextlib.suppress(OSError):
            while data := await loop.sock_recv(far, _READ_BYTES):
                writer.write(data)
                await writer.drain()
    finally:
        writer.close()  # asyncio's TLS has no half close.
        receiving.cancel()
        await asyncio.wait([receiving])
        far.close()

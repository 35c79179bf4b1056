"""Finds where a browser's connection was going: from the kernel, or from a SOCKS5 request."""

import asyncio
import socket
from ipaddress import ip_address

from tabyard.egress.placeholders import PlaceholderAddresses
from tabyard.egress.resolver import canonical

Destination = tuple[str, int]

_SO_ORIGINAL_DST = 80  # The same number at both IP levels; Python has no name for it.

_SOCKS5, _NO_AUTHENTICATION, _CONNECT = 5, 0, 1
_NAME = 3
_ADDRESS_BYTES = {1: 4, 4: 16}
_GRANTED = bytes([_SOCKS5, 0, 0, 1, 0, 0, 0, 0, 0, 0])


async def redirected_destination(placeholders: PlaceholderAddresses, client: socket.socket) -> Destination:
    """Asks the kernel where a connection was going. It is for a connection that nftables redirected."""
    if ":" in canonical(client.getsockname()[0]):
        original = client.getsockopt(socket.IPPROTO_IPV6, _SO_ORIGINAL_DST, 28)
        address = str(ip_address(original[8:24]))
    else:
        original = client.getsockopt(socket.IPPROTO_IP, _SO_ORIGINAL_DST, 16)
        address = str(ip_address(original[4:8]))
    port = int.from_bytes(original[2:4])
    # Chrome resolves localhost itself and tries ::1 first. That always seems to work, so it never goes
    # on to 127.0.0.1, and the relay must.
    if address == "::1":
        return "localhost", port
    return placeholders.name_for(address) or address, port


async def socks_destination(client: socket.socket) -> Destination:
    """Grants the request before it is judged, so that a refusal looks as it does after a redirect."""
    loop = asyncio.get_running_loop()
    version, method_count = await _read(client, 2)
    if version != _SOCKS5 or _NO_AUTHENTICATION not in await _read(client, method_count):
        raise ConnectionError("Not a SOCKS5 greeting")
    await loop.sock_sendall(client, bytes([_SOCKS5, _NO_AUTHENTICATION]))
    _, command, _, form = await _read(client, 4)
    if command != _CONNECT or form not in (_NAME, *_ADDRESS_BYTES):
        raise ConnectionError("Not a SOCKS5 request to connect")
    if form == _NAME:
        (length,) = await _read(client, 1)
        host = (await _read(client, length)).decode("ascii", "replace")
    else:
        host = str(ip_address(await _read(client, _ADDRESS_BYTES[form])))
    port = int.from_bytes(await _read(client, 2))
    await loop.sock_sendall(client, _GRANTED)
    return canonical(host), port


async def _read(client: socket.socket, count: int) -> bytes:
    """Exactly `count` bytes, since whatever follows belongs to the site."""
    data = b""
    while len(data) < count:
        if not (more := await asyncio.get_running_loop().sock_recv(client, count - len(data))):
            raise ConnectionError("The SOCKS5 request was cut short")
        data += more
    return data

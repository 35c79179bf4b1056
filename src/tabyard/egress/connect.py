"""Connects to the first of several addresses that answers."""

import asyncio
import errno
import os
import socket
from collections.abc import Sequence
from itertools import chain, zip_longest

from tabyard.egress.policy import Address

HEAD_START_SECONDS = 0.25
MAX_ATTEMPTS = 8
KEEPALIVE_SECONDS = 45


async def connect_first(addresses: Sequence[Address], port: int) -> tuple[socket.socket, Address]:
    """Connects to whichever address answers first.

    Each address gets a head start on the next (RFC 8305), so a dead one costs little.
    """
    waiting = _alternating(addresses)[:MAX_ATTEMPTS]
    attempts: set[asyncio.Task[tuple[socket.socket, Address]]] = set()
    errors: list[OSError] = []
    try:
        while waiting or attempts:
            if waiting:
                attempts.add(asyncio.create_task(_connect(waiting.pop(0), port)))
            patience = HEAD_START_SECONDS if waiting else None
            done, _ = await asyncio.wait(attempts, timeout=patience, return_when=asyncio.FIRST_COMPLETED)
            for attempt in done:
                attempts.remove(attempt)
                try:
                    return attempt.result()
                except OSError as error:
                    errors.append(error)
    finally:
        for attempt in attempts:
            if not attempt.cancel() and not attempt.exception():
                attempt.result()[0].close()
    # A host's own refusal says more than the lack of a route for the other address family.
    raise next((error for error in errors if isinstance(error, ConnectionRefusedError)), errors[0])


def _alternating(addresses: Sequence[Address]) -> list[Address]:
    preferred = [address for address in addresses if address.version == addresses[0].version]
    others = [address for address in addresses if address.version != addresses[0].version]
    return [address for address in chain(*zip_longest(preferred, others)) if address]


async def _connect(address: Address, port: int) -> tuple[socket.socket, Address]:
    sock = socket.socket(socket.AF_INET if address.version == 4 else socket.AF_INET6)
    try:
        sock.setblocking(False)
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        # Chrome's own keepalives end at the relay, and a NAT on the way forgets a quiet connection.
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        if hasattr(socket, "TCP_KEEPIDLE"):
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, KEEPALIVE_SECONDS)
        # Not loop.sock_connect: uvloop sends even a numeric address through its resolver's threads.
        code = sock.connect_ex((str(address), port))
        if code == errno.EINPROGRESS:
            await _writable(sock)
            code = sock.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)
        if code:
            raise OSError(code, os.strerror(code))
    except BaseException:
        sock.close()
        raise
    return sock, address


async def _writable(sock: socket.socket) -> None:
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    loop.add_writer(sock, ready.set)
    try:
        await ready.wait()
    finally:
        loop.remove_writer(sock)

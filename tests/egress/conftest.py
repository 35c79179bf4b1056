import contextlib
import socket

import pytest

from tabyard.egress.policy import MINING_PORTS
from tests.support.network import Listener
from tests.support.site import Site


@pytest.fixture
def forbidden():
    with Site(address="127.0.0.2") as site:
        yield site


@pytest.fixture
def listener():
    with Listener() as listener:
        yield listener


@pytest.fixture
def mining_pool():
    """Our own listener on an allowed address and an always-closed port."""
    for port in MINING_PORTS:
        with contextlib.suppress(OSError):
            listener = Listener(port=port)
            break
    with listener:
        yield listener


@pytest.fixture
def system_dns(monkeypatch):
    """Stands in for the system's resolver: maps a name to addresses, or to a function that gives them."""
    names = {}

    def getaddrinfo(name, *_, **__):
        if name not in names:
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        found = names[name]() if callable(names[name]) else names[name]
        return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", (address, 0)) for address in found]

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    return names

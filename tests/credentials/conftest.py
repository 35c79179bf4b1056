import uuid

import pytest

from tests.support.browsers import stop_all
from tests.support.server import running
from tests.support.tools import ToolClient


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with running(tmp_path_factory.mktemp("server"), allow_javascript="true") as server:
        yield server


@pytest.fixture
async def key(server):
    """Of a project of the test's own."""
    return await server.new_key(f"p{uuid.uuid4().hex[:8]}")


@pytest.fixture
async def http(server, key):
    async with server.http(key) as client:
        yield client
        await stop_all(client)


@pytest.fixture
async def steel(server, key, http):
    async with server.steel(key) as client:
        yield client


@pytest.fixture
def tools(http):
    return ToolClient(http)

import pytest


@pytest.fixture
def project(server):
    return server.project


@pytest.fixture
async def key(server):
    return await server.new_key()


@pytest.fixture
async def http(server, key):
    """A client with an ordinary key, where other folders have an operator's."""
    async with server.http(key) as client:
        yield client


@pytest.fixture
async def without_url(server):
    async with server.http(await server.new_key(scopes=("read", "write"))) as client:
        yield client

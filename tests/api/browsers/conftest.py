import secrets

import pytest

from tests.support.browsers import stop_all


@pytest.fixture
def project():
    return f"named-{secrets.token_hex(4)}"


@pytest.fixture
async def key(shared_server, project):
    return await shared_server.new_key(project)


@pytest.fixture
async def http(shared_server, key):
    """A client in a project of the test's own. Release-all would leave its browsers, so it stops each."""
    async with shared_server.http(key) as client:
        yield client
        await stop_all(client)


@pytest.fixture
async def without_url(shared_server, project):
    async with shared_server.http(await shared_server.new_key(project, ("read", "write"))) as client:
        yield client

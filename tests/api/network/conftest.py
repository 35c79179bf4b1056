import pytest

from tests.support import proxies
from tests.support.server import running

MANAGED_PASSWORD = "managed-secret-1"


@pytest.fixture(scope="package")
def squid(authority):
    users = proxies.PASSWORDS | {"managed-us": MANAGED_PASSWORD, "managed-de": MANAGED_PASSWORD}
    with proxies.squid(authority, users) as squid:
        yield squid


@pytest.fixture(scope="package", params=["namespace", "process"])
def unresolving(request, squid, tmp_path_factory):
    """A server for which *.test is a closed address, so that a page which loads came through a proxy."""
    settings = {
        "isolation": request.param,
        "resolve": "*.test=127.0.0.2",
        "managed_proxy": f"http://managed-{{country}}:{MANAGED_PASSWORD}@127.0.0.1:{squid.port}",
    }
    with running(tmp_path_factory.mktemp("server"), **settings) as server:
        yield server


@pytest.fixture
async def proxied(unresolving):
    async with unresolving.http() as http:
        yield http
        await http.post("/v1/sessions/release")

import pytest

from tests.support.dashboard import joined, new_organisation


@pytest.fixture
async def team(server):
    return await new_organisation(server)


@pytest.fixture
async def owner(server, team):
    async with joined(server, team) as person:
        yield person


@pytest.fixture
async def api(server, team):
    """The operator's key, acting in the team's project."""
    async with server.http() as http:
        http.headers["Tabyard-Project"] = team
        yield http
        for browser in (await http.get("/v1/browsers")).json()["data"]:
            await http.delete(f"/v1/browsers/{browser['id']}")

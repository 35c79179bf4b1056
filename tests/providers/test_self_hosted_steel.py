"""Steel's open-source server holds one session, and its release and its socket pass over the ID."""

import pytest
from websockets.asyncio.client import connect
from websockets.exceptions import InvalidStatus

from tests.support.providers import kinds
from tests.support.sessions import create, problem, release
from tests.support.waiting import until


class OpenSource(kinds.Steel):
    def create(self, call):
        self.release(call, None)
        return super().create(call)

    def release(self, call, browser_id):
        for browser in self.running:
            browser.end()
        return {"success": True}

    def socket(self, browser):
        return f"{self.relay.url}/"

    def _admit(self, path):
        return next(iter(self.running), None)


@pytest.fixture(scope="module")
def gateway_settings(gateway_settings):
    return gateway_settings | {"provider_check_seconds": 3600}  # So that it does not notice by itself.


async def test_a_replaced_session_neither_reaches_nor_ends_the_newer_one(on, monkeypatch):
    monkeypatch.setitem(kinds.KINDS, "steel", OpenSource)
    provider, http = await on("steel")
    older, newer = await create(http), await create(http)

    with pytest.raises(InvalidStatus):
        await connect(older["websocketUrl"])
    assert problem(await http.get(f"/v1/sessions/{older['id']}/context"))[1] == "session_ended"
    await release(http, older)

    assert [each.id for each in provider.running] == [newer["tabyard"]["providerSessionId"]]
    async with connect(newer["websocketUrl"]) as link:
        await link.send('{"id": 1, "method": "Browser.getVersion"}')
        assert "product" in await link.recv()
    await release(http, newer)
    await until(lambda: not provider.running, "the newer one to be released")

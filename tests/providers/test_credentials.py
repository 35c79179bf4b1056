from tests.support.credentials import store
from tests.support.sessions import problem
from tests.support.tools import ToolClient


async def test_a_providers_session_is_given_no_credential(on):
    provider, http = await on("steel")
    ids = [await store(http, "http://a.test")]
    answer = await http.post("/v1/sessions", json={"tabyard": {"credentialIds": ids}})
    assert problem(answer) == (400, "not_available", "tabyard.credentialIds")
    refused = await ToolClient(http).refusal(operation="open", url="http://a.test", credential_ids=ids)
    assert (refused[0], refused[2]) == (400, "credential_ids")
    assert provider.calls == []

import contextlib
import uuid

import pytest

from tests.support.providers.kinds import KINDS
from tests.support.server import running
from tests.support.waiting import until

BEHIND_TLS = ("browserbase", "kernel", "anchor")


@pytest.fixture(scope="session")
def gateway_settings(authority, tmp_path_factory):
    trusted = tmp_path_factory.mktemp("trust") / "authority.pem"
    authority.cert_pem.write_to_path(trusted)
    return {"env": {"SSL_CERT_FILE": str(trusted)}, "warm": 0, "provider_check_seconds": 0.2}


@pytest.fixture(scope="module")
def gateway(gateway_settings, tmp_path_factory):
    with running(tmp_path_factory.mktemp("gateway"), **gateway_settings) as server:
        yield server


@pytest.fixture
async def on(gateway, authority):
    """Starts a stand-in, and returns it with the client of a new project that runs there.

    Afterwards, no answer and no line of the log may hold the key or a browser's address.
    """
    answers = []

    async def keep(answer):
        answers.append(f"{answer.headers} {await answer.aread()!r}")

    async def finish(provider, http):
        provider.faults.clear()
        await http.post("/v1/sessions/release")
        told = "\n".join([*answers, gateway.log()])
        assert [secret for secret in provider.secrets if secret in told] == []
        assert "Traceback" not in gateway.log()
        await until(lambda: not provider.relay.connections, "the server to let go of its browsers")

    async with contextlib.AsyncExitStack() as stack:

        async def start(kind, **fields):
            provider = stack.enter_context(KINDS[kind](authority if kind in BEHIND_TLS else None))
            provider.name = name = f"{kind}-{uuid.uuid4().hex[:8]}"
            key = await gateway.new_key(name, ("read", "write", "url", "admin"))
            http = await stack.enter_async_context(gateway.http(key))
            http.event_hooks["response"].append(keep)
            added = {"kind": kind, "name": name, "key": provider.key}
            added["fields"] = {"base_url": provider.url, **fields}
            (await http.post("/v1/admin/providers", json=added)).raise_for_status()
            (await http.put("/v1/admin/provider", json={"provider": name})).raise_for_status()
            stack.push_async_callback(finish, provider, http)
            return provider, http

        yield start


@pytest.fixture(params=KINDS)
def kind(request):
    return request.param

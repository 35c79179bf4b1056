"""What a gateway makes of nodes' refusals and lost answers, with the nodes' HTTP scripted."""

import dataclasses
import json
import ssl
from types import SimpleNamespace

import httpx2
import pytest

from tabyard.cluster import wire
from tabyard.cluster.registry import Node
from tabyard.cluster.remote import RemoteManager
from tabyard.core.errors import NO_CAPACITY, NOT_FOUND, TabyardError
from tabyard.core.spec import BrowserSpec
from tabyard.core.states import State
from tabyard.hosts.commands.agent import Act
from tabyard.sessions import operations as ops
from tabyard.sessions import placement
from tabyard.sessions.model import Api, Options, Session, SessionRequest
from tests.cluster.samples import samples

SESSION = dataclasses.replace(samples(Session)[0], state=State.AWAKE)
STARTING = dataclasses.replace(SESSION, state=State.STARTING)
CALLER = samples(ops.Fork)[0].caller
REQUEST = SessionRequest(Api.STEEL, BrowserSpec(), Options())
MADE = httpx2.Response(200, content=wire.to_json(wire.write_result(ops.Resume(), SESSION)))
LOST = httpx2.ReadError("lost")


def refusing(error):
    return httpx2.Response(error.kind.status, content=wire.write_error(error))


def rows(*versions):
    """Each read gives the next, and the last for good."""
    left = list(versions)

    async def get(_):
        return left.pop(0) if left[1:] else left[0]

    return SimpleNamespace(get=get)


def node(answer, protocol=wire.PROTOCOL):
    def reply(request):
        remote.heard.append(json.loads(request.content))
        if isinstance(answer, Exception):
            raise answer
        return answer

    settings = SimpleNamespace(cluster_secret=None, ping_seconds=1)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    remote = RemoteManager(Node("node", "http://node.test", protocol), rows(SESSION), tls, settings)
    remote._http = httpx2.AsyncClient(base_url="http://node.test", transport=httpx2.MockTransport(reply))
    remote.heard = []
    return remote


def among(*nodes, records=None):
    async def with_room(_):
        return nodes

    return placement.Placement(records or rows(None), None, SimpleNamespace(with_room=with_room))


async def code_of(call):
    with pytest.raises(TabyardError) as refused:
        await call
    return refused.value.kind.code


async def test_a_node_that_does_not_know_a_request_is_passed_over():
    outdated, full = node(refusing(wire.outdated("made_up"))), node(refusing(NO_CAPACITY("Full.")))
    assert await among(outdated, node(MADE)).create(CALLER, REQUEST) == SESSION
    assert await code_of(among(outdated).create(CALLER, REQUEST)) == "node_outdated"
    for nodes in ((outdated, full), (full, outdated)):
        assert await code_of(among(*nodes).create(CALLER, REQUEST)) == "no_capacity"


@pytest.mark.filterwarnings("ignore:Pydantic serializer warnings")
async def test_a_hibernated_session_resumes_only_where_its_options_are_known():
    options = Options().model_copy(update={"on_crash": "made_up"})
    session = dataclasses.replace(SESSION, state=State.HIBERNATED, options=options)
    first, later = node(MADE, protocol=1), node(MADE)
    assert await among(first, later).run(session, ops.Resume()) == SESSION
    assert first.heard == []
    assert later.heard[0]["fields"]["stored"]["options"] == {"on_crash": "made_up"}


@pytest.mark.parametrize("protocol", [1, wire.PROTOCOL])
async def test_an_unknown_call_is_never_taken_for_a_session_that_is_gone(protocol):
    no_route = node(httpx2.Response(404, json={"code": "not_found", "message": "No such call."}), protocol)
    assert await code_of(no_route.run("id", ops.RefreshRules())) == "node_outdated"
    no_session = node(refusing(NOT_FOUND("No such session.")), protocol)
    assert await code_of(no_session.run("id", ops.RefreshRules())) == "not_found"


@pytest.mark.parametrize("protocol", [1, wire.PROTOCOL])
@pytest.mark.parametrize(
    ("answer", "if_harmless"),
    [
        (LOST, "node_unreachable"),
        (httpx2.Response(500, text="Internal Server Error"), "internal_error"),
        (httpx2.Response(200, json={"value": 1}), "internal_error"),
    ],
)
async def test_input_without_a_readable_answer_has_an_unknown_outcome(protocol, answer, if_harmless):
    for action, code in (({"type": "back"}, "outcome_unknown"), ({"type": "snapshot"}, if_harmless)):
        operation = ops.RunCommand(command=Act(actions=[action], dialog_seconds=1))
        assert await code_of(node(answer, protocol).run("id", operation)) == code


async def test_a_create_whose_answer_is_lost_waits_to_see_what_the_node_made(monkeypatch):
    monkeypatch.setattr(placement, "_POLL_SECONDS", 0)
    spare = node(MADE)

    def create(*versions):
        return among(node(LOST), spare, records=rows(*versions)).create(CALLER, REQUEST)

    assert await create(STARTING, STARTING, SESSION) == SESSION
    assert await code_of(create(STARTING, None)) == "node_unreachable"
    monkeypatch.setattr(placement, "_START_SECONDS", 0)
    assert await code_of(create(STARTING)) == "outcome_unknown"
    assert spare.heard == []

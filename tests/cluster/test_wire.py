"""What is sent between a gateway and a node arrives whole, or is refused by name."""

import dataclasses
import functools
import json
import pkgutil
from importlib.resources import files
from typing import Literal

import pytest
from pydantic import create_model

from tabyard.cluster import protocol_1, wire
from tabyard.core import actions
from tabyard.core.errors import CODES, INTERRUPTED, OUTCOME_UNKNOWN, TabyardError
from tabyard.core.spec import Blocking, BrowserSpec, ManagedProxy, Proxy
from tabyard.core.timeline import Actor
from tabyard.hosts.commands.agent import Act
from tabyard.hosts.commands.pages import Touch
from tabyard.sessions import operations as ops
from tabyard.sessions.model import Api, Options, Session, SessionRequest
from tests.cluster.samples import samples
from tests.releases.wire_schemas import calls
from tests.support import first_release

SESSION = samples(Session)[0]
CALLER = samples(ops.Fork)[0].caller
SCHEMAS = json.loads(files("tabyard.cluster").joinpath("protocol_1.json").read_text())
PROXY = Proxy(scheme="http", host="a.test", port=1)
CLICK = actions.Click(selector="a")


@functools.cache
def exchanges():
    """Operations and results. Between them they have every field of each."""
    found = []
    for _, sent, answer in calls():
        operations, results = samples(sent), [each.value for each in samples(answer)]
        if sent is ops.Update:  # Its texts must name fields.
            real = {"idle": {"delete_after_idle_seconds": None}, "spec_fields": ("proxy",)}
            operations = [each.model_copy(update=real) for each in operations]
        found += [(each, results[0]) for each in operations] + [(operations[0], each) for each in results]
    return found


@functools.cache
def first_exchanges():
    """Those that release 0.1.0 knows, each with the call's name and body."""
    found = []
    for operation, result in exchanges():
        is_create = isinstance(operation, wire.Create)
        if is_create:  # That release gives every call a browser of its own.
            request = dataclasses.replace(operation.request, reuses_browser=False)
            operation = operation.model_copy(update={"request": request})
        if isinstance(operation, ops.RunCommand):
            # That release keeps no timeline, so it is not told who acts.
            is_signed = getattr(operation.command, "sent_by", Actor.TOOLS) is not Actor.TOOLS
            if is_signed or (operation.if_live and result is not None):
                continue
            operation = operation.model_copy(update={"call_id": None})
        try:
            found.append(
                (operation, result, *protocol_1.write_call(None if is_create else SESSION, operation))
            )
        except TabyardError as error:
            assert error.kind.code == "node_outdated"
    return found


def carried(protocol, operation, result):
    return protocol.read_result(operation, json.loads(wire.to_json(protocol.write_result(operation, result))))


def create(**spec):
    request = SessionRequest(Api.STEEL, BrowserSpec().model_copy(update=spec), Options())
    return wire.Create(caller=CALLER, request=request)


def act(action):
    return ops.RunCommand(
        command=Act(actions=[CLICK], dialog_seconds=1).model_copy(update={"actions": [action]})
    )


def update(**fields):
    plain = {"idle": {}, "metadata": None, "spec": BrowserSpec(), "spec_fields": ()}
    return ops.Update(caller=CALLER, **plain | fields)


def refusal(call, *arguments):
    with pytest.raises(TabyardError) as refused:
        call(*arguments)
    assert refused.value.kind.code == "node_outdated"
    assert refused.value.param in refused.value.message
    return refused.value.param


def test_every_operation_and_result_survives_the_wire():
    for operation, result in exchanges():
        assert wire.read_call(operation.name, wire.write_call("id", operation)) == ("id", operation)
        assert carried(wire, operation, result) == result


def test_every_operation_and_result_survives_the_first_protocol():
    assert {name for _, _, name, _ in first_exchanges()} == protocol_1._OPERATIONS.keys()
    for operation, result, name, body in first_exchanges():
        assert protocol_1.read_call(name, body) == ("" if name == "create" else SESSION.id, operation)
        assert carried(protocol_1, operation, result) == result


def test_a_node_of_the_first_release_takes_a_call_that_could_reuse_a_browser():
    own = create()
    reusing = own.model_copy(update={"request": dataclasses.replace(own.request, reuses_browser=True)})
    assert protocol_1.write_call(None, reusing) == protocol_1.write_call(None, own)


def test_none_is_sent_where_the_default_is_something_else():
    kind = create_model("Later", __base__=Blocking, made_up=(int | None, 5))
    assert wire.dump(kind(made_up=None)) == {"made_up": None}
    assert wire.dump(kind(made_up=5)) == {}


@pytest.mark.parametrize(
    ("operation", "path", "value", "named"),
    [
        (ops.Sleep(), "made_up", 1, "made_up"),
        (create(), "request.made_up", 1, "made_up"),
        (create(), "caller.scopes", ["made_up"], "scopes made_up"),
        (create(), "request.spec.kind", "made_up", "kind made_up"),
        (create(), "request.spec.blocking", {"made_up": True}, "made_up"),
        (create(proxy=PROXY), "request.spec.proxy.scheme", "made_up", "scheme made_up"),
        (create(proxy=PROXY), "request.spec.proxy.made_up", "secret", "made_up"),
        (create(proxy=ManagedProxy(session="s")), "request.spec.proxy.made_up", 1, "made_up"),
        (ops.Resume(), "stored", {"spec": {"made_up": 1}, "options": {}}, "made_up"),
        (update(), "spec_fields", ["made_up"], "made_up"),
        (update(), "idle", {"made_up": 1}, "made_up"),
        (act(CLICK), "command.made_up", 1, "made_up"),
        (act(CLICK), "command.actions", [{"type": "made_up"}], "type made_up"),
        (act(CLICK), "command.actions", [{"type": "back", "madeUp": 1}], "madeUp"),
        (act(CLICK), "command.actions", [{"type": "back", "retries": 10**6}], "retries"),
    ],
)
def test_a_node_refuses_what_it_does_not_know(operation, path, value, named):
    call = json.loads(wire.write_call("id", operation))
    *parents, field = path.split(".")
    functools.reduce(dict.get, parents, call["fields"])[field] = value
    assert refusal(wire.read_call, operation.name, json.dumps(call)) == named


def test_a_node_refuses_an_unknown_operation_or_command():
    body = json.dumps({"session": "id", "command": None, "fields": {}})
    assert refusal(wire.read_call, "made_up", body) == "made_up"
    assert refusal(wire.read_call, "step", body) == "step"
    assert refusal(wire.read_call, "run_command", body.replace("null", '"MadeUp"')) == "MadeUp"


def later(kind, **fields):
    """The class as a later release might have it."""
    return create_model(kind.__name__, __base__=kind, __module__=kind.__module__, **fields)


@pytest.mark.filterwarnings("ignore:Pydantic serializer warnings")
def test_a_gateway_refuses_what_a_node_of_the_first_release_would_drop_or_fail_on():
    def named(operation):
        return refusal(protocol_1.write_call, SESSION, operation)

    blocking = later(Blocking, made_up=(bool, False))
    spec = BrowserSpec(blocking=blocking(made_up=True))
    assert named(create(blocking=spec.blocking)) == "made_up"
    assert named(update(spec=spec, spec_fields=("blocking",))) == "made_up"
    assert named(update(spec_fields=("made_up",))) == "made_up"
    assert named(update(idle={"made_up": 1})) == "made_up"
    assert named(later(ops.Sleep, made_up=(int, 0))(made_up=1)) == "made_up"
    assert named(ops.Interrupt()) == "interrupt"
    assert named(create(kind="made_up")) == "kind made_up"
    assert named(create(proxy=PROXY.model_copy(update={"scheme": "made_up"}))) == "scheme made_up"
    assert named(create(proxy=create_model("MadeUp", __base__=Blocking)())) == "MadeUp"
    assert named(act(CLICK.model_copy(update={"click_count": 4}))) == "click_count"
    assert named(act(CLICK.model_copy(update={"selector": ["a"]}))) == "selector"
    made_up = create_model("MadeUp", __base__=actions.Step, type=(Literal["made_up"], "made_up"))
    assert named(act(made_up())) == "type made_up"
    assert named(ops.RunCommand(command=create_model("MadeUp", __base__=Touch)())) == "MadeUp"
    assert named(ops.Resume(stored=ops.StoredOptions(spec=spec, options=Options()))) == "made_up"
    options = Options().model_copy(update={"on_crash": "made_up"})
    assert (
        named(ops.Resume(stored=ops.StoredOptions(spec=BrowserSpec(), options=options))) == "on_crash made_up"
    )

    _, body = protocol_1.write_call(SESSION, later(ops.Sleep, made_up=(int, 0))())
    assert b"made_up" not in body


def test_an_error_that_a_gateway_does_not_know_keeps_its_advice_on_retrying(monkeypatch):
    known = SCHEMAS["core.errors.ErrorCode"]["code"]["enum"]
    for kind in CODES.values():
        heard = wire.read_error(protocol_1.write_error(kind("Why.", param="p")))
        assert heard.kind is kind if kind.code in known else heard.kind.code in known
        assert (heard.kind.retryable, heard.message, heard.param) == (kind.retryable, "Why.", "p")
    for kind, fallback in ((INTERRUPTED, "node_unreachable"), (OUTCOME_UNKNOWN, "browser_error")):
        monkeypatch.delitem(CODES, kind.code)
        assert wire.read_error(wire.write_error(kind("Why."))).kind.code == fallback


def test_each_schema_of_the_first_protocol_names_a_class_and_its_fields():
    for key, fields in SCHEMAS.items():
        kind = pkgutil.resolve_name(f"tabyard.{key}")
        assert f"{kind.__module__}.{kind.__name__}" == f"tabyard.{key}", "Rename it in protocol_1.json."
        real = [each.name for each in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else None
        assert fields.keys() <= set(real or kind.model_fields), key


def within(part, whole):
    if isinstance(part, dict) and isinstance(whole, dict):
        return all(name in whole and within(each, whole[name]) for name, each in part.items())
    if isinstance(part, list) and isinstance(whole, list):
        return len(part) == len(whole) and all(map(within, part, whole))
    return part == whole


@pytest.mark.slow
def test_the_first_release_reads_what_the_adapter_says_it_does(first_release_variables):
    sent = [
        (name, body.decode(), wire.to_json(protocol_1.write_result(operation, result)).decode())
        for operation, result, name, body in first_exchanges()
    ]
    reads, echoes = first_release.ask(first_release_variables, sent)

    for (operation, _, name, _), (*_, result), (body, echoed) in zip(
        first_exchanges(), sent, echoes, strict=True
    ):
        assert protocol_1.read_call(name, body.encode())[1] == operation
        if echoed:
            assert within(echoed, json.loads(result)), f"A field of {name}'s answer has been renamed."
            protocol_1.read_result(operation, echoed)  # So a new field of an answer needs a default.

    # Names are held by the round trip above, since some have changed.
    theirs = {json.dumps([*fields.values()]) for name, fields in reads if name != "amend"}
    differently_shaped = {"sessions.operations.Update", "sessions.operations.RunCommand"}
    ours = {
        json.dumps([*fields.values()]) for key, fields in SCHEMAS.items() if key not in differently_shaped
    }
    _caller, *amendment = SCHEMAS["sessions.operations.Update"].values()
    assert ours | {json.dumps(amendment)} == theirs

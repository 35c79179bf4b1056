"""Each reader of JSON gives a value, or a refusal that can be shown."""

import contextlib
import json
import re

import pytest
from jsonschema import Draft202012Validator
from pydantic import ValidationError

from tabyard.api.intake import checked_json
from tabyard.api.profiles.requests import ImportState
from tabyard.cli.agent.steps import read_steps
from tabyard.cli.output import Mistake
from tabyard.cluster.wire import read_error
from tabyard.core.context import SessionContext
from tabyard.core.cookie_rules import broken_rule
from tabyard.core.errors import TabyardError
from tabyard.core.paths import clean_path
from tabyard.hosts.link_rules import Answer, Rewrite, decide
from tabyard.runs.output import OutputSchema
from tabyard.tools.catalog import TOOLS
from tabyard.tools.requests import SessionCall, parse
from tests.bad_input.mangling import blobs, documents, fuzz

COOKIE = {"name": "id", "value": "hunter2", "domain": ".a.test", "path": "/", "expires": 4102444800.5}
STORAGE_STATE = {
    "cookies": [COOKIE | {"secure": True, "sameSite": "None", "partitionKey": "https://b.test"}],
    "origins": [{"origin": "https://a.test", "localStorage": [{"name": "k", "value": "hunter2"}]}],
}
STORE = {"name": "s", "keyPath": ["id"], "records": [{"key": 1, "value": {"id": 1}}]}
CONTEXT = {
    "cookies": [COOKIE | {"partitionKey": {"topLevelSite": "https://b.test", "hasCrossSiteAncestor": True}}],
    "localStorage": {"a.test": {"k": "v"}},
    "local_storage": {"http://b.test:81": {"k": "v"}},
    "indexedDB": {"https://a.test": [{"name": "d", "version": 2, "data": [STORE]}]},
}
STEPS = [
    {"operation": "act", "actions": [{"type": "type", "selector": "@e1", "text": "a"}]},
    {"type": "drag", "selector": "a", "by": {"x": 1, "y": 2}},
    {"operation": "read", "formats": ["text"], "redact_pii": {"entities": ["EMAIL"]}},
]
OUTPUT_SCHEMA = {
    "type": "object",
    "properties": {"a": {"$ref": "#/$defs/n"}, "b": {"type": "array", "items": {"multipleOf": 2}}},
    "$defs": {"n": {"$id": "n", "enum": [1]}},
    "definitions": {"m": {"anyOf": [{"$ref": "#/$defs/n"}]}},
}


def encoded(document):
    return json.dumps(document).encode()


def files(*samples):
    return documents(*samples).map(encoded) | blobs(*map(encoded, samples))


@fuzz(files({"a": ["😀", "\\ud800", 1.5]}, {"state": {"a": "\ud800"}}))
def test_a_body_that_is_let_in_can_be_parsed_and_written_again(body):
    with contextlib.suppress(TabyardError):
        document = json.loads(checked_json(body, 1))
        if isinstance(document, dict):
            document.pop("state", None)
        assert json.dumps(document, ensure_ascii=False).encode()


@fuzz(documents(STORAGE_STATE), cases=30)
def test_a_storage_state_gives_cookies_that_chrome_takes(state):
    try:
        kept, _ = parse(ImportState, {"revision": 1, "state": state}).state.for_scope(["https://a.test"])
    except TabyardError as refusal:
        assert refusal.kind.status == 400 and refusal.param.startswith("state")
        assert "hunter2" not in refusal.message
    else:
        assert not any(map(broken_rule, kept.cookies))


@fuzz(documents(CONTEXT), cases=30)
def test_a_context_survives_the_way_to_a_node(given):
    with contextlib.suppress(ValidationError):
        given = SessionContext.model_validate(given)
    if isinstance(given, SessionContext):
        assert SessionContext.model_validate(json.loads(encoded(given.model_dump()))) == given


def test_a_steps_file_gives_steps_that_the_tool_takes(tmp_path):
    @fuzz(files(STEPS), cases=30)
    def check(data):
        (path := tmp_path / "steps.json").write_bytes(data)
        try:
            steps = read_steps(str(path))
        except Mistake as mistake:
            assert str(path) in str(mistake)
        else:
            assert all(parse(SessionCall, json.loads(checked_json(encoded(step), 1))) for step in steps)

    check()


@pytest.mark.parametrize("name", TOOLS)
def test_a_tools_refusal_is_one_sentence(name):
    @fuzz(documents(TOOLS[name].example).filter(lambda arguments: isinstance(arguments, dict)))
    def check(arguments):
        try:
            assert parse(TOOLS[name].request, arguments)
        except TabyardError as refusal:
            assert refusal.kind.status == 400 and re.fullmatch(r".{10,300}\.", refusal.message, re.DOTALL)

    check()


@pytest.mark.parametrize(
    ("action", "field"),
    [
        ({"type": "type", "selector": "a"}, "text"),
        ({"type": "type", "selector": "a", "text": "", "remarks": ""}, "remarks"),
        ({"type": "tab", "tab": "newest", "timeout": -1}, "timeout"),
        ({"type": "tab", "tab": ""}, "tab"),
    ],
)
def test_an_action_that_is_named_like_its_field_is_refused_by_the_field_at_fault(action, field):
    with pytest.raises(TabyardError) as refusal:
        parse(SessionCall, {"operation": "act", "actions": [action]})
    assert refusal.value.param == f"actions[0].{field}"


@fuzz(documents(OUTPUT_SCHEMA, {"$defs": {"n": {"$ref": "#/$defs/m"}, "m": {}}, "$ref": "#/$defs/n"}))
def test_an_output_schema_that_is_taken_gives_the_model_a_valid_one(schema):
    try:
        output = OutputSchema(schema if isinstance(schema, dict) else {"const": schema})
    except TabyardError as refusal:
        assert refusal.param == "output_schema"
    else:
        Draft202012Validator.check_schema(output.as_parameters())


class Files:
    resolve = staticmethod(clean_path)

    def download_behavior(self, params):
        return {"behavior": "allowAndName"}


@fuzz(
    files(
        {"id": 1, "method": "Browser.close"},
        {"id": 1, "sessionId": "s", "method": "Page.setDownloadBehavior", "params": {"behavior": "allow"}},
        {"id": 1, "method": "DOM.setFileInputFiles", "params": {"files": ["/files/a"], "nodeId": 1}},
    )
)
def test_a_cdp_command_is_passed_on_or_keeps_its_id(payload):
    match decide(payload, Files()):
        case Answer(message) | Rewrite(message):
            assert json.loads(encoded(message)).get("id") == json.loads(payload).get("id")


@fuzz(files({"code": "not_found", "message": "Gone.", "param": None, "retry_after": 1}))
def test_any_answer_of_a_node_is_an_error_with_a_code(body):
    assert read_error(body).kind.code in ("not_found", "internal_error")

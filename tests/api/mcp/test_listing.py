"""The short schemas and the skill file stay in step with the request models."""

import json
import re
from importlib.resources import files

import pytest

from tabyard.api.mcp.listing import LISTING, listing
from tabyard.tools.catalog import TOOLS
from tabyard.tools.requests import SessionCall, parse

# A new field goes either into the listing or here.
FOR_PROGRAMS = {
    *("redact_pii", "max_inline_chars", "stealth", "quality", "escalate", "escalate_engine", "expires_in"),
    *("maxRetries", "captureIntermediateStates", "extractionOptions", "formAutoFill", "browserOptions"),
    *("timeline", "timeline_bodies", "kinds", "video", "fit"),
}
ACTION_FIELDS_FOR_PROGRAMS = {
    *("description", "retries", "captureAfter", "smooth", "format", "quality", "returnResult", "fit")
}
SHORT = {tool["name"]: tool["inputSchema"] for tool in LISTING}


def forms(schema, definitions):
    if "$ref" in schema:
        return forms(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    if members := schema.get("anyOf") or schema.get("oneOf"):
        return [form for member in members for form in forms(member, definitions)]
    return [schema]


def check(short, full, definitions, path):
    for own in forms(short, {}):
        if not own:
            continue
        alike = [
            form for each in full for form in forms(each, definitions) if form.get("type") == own["type"]
        ]
        assert alike, path
        choices = {choice for form in alike for choice in form.get("enum", [form.get("const")])} - {None}
        unlisted = {"screenshot", "json-schema", "question"} if path.startswith("scrape.") else set()
        assert set(own.get("enum", ())) == choices - unlisted, path
        for bound in {"minimum", "maximum"} & own.keys():
            assert own[bound] == alike[0][bound], path
        if "items" in own:
            check(own["items"], [form["items"] for form in alike], definitions, path)
        for name, field in own.get("properties", {}).items():
            same = [form["properties"][name] for form in alike if name in form["properties"]]
            check(field, same, definitions, f"{path}.{name}")


def test_every_tool_is_listed_with_a_warning_about_page_text():
    assert list(SHORT) == list(TOOLS)
    assert all("untrusted data" in tool["description"] for tool in LISTING)


@pytest.mark.parametrize("name", TOOLS)
def test_a_schema_agrees_with_its_model(name):
    full = TOOLS[name].request.model_json_schema()
    check(SHORT[name], [full], full.get("$defs", {}), name)
    assert SHORT[name]["required"] == full["required"]
    assert full["properties"].keys() - SHORT[name]["properties"].keys() <= FOR_PROGRAMS


@pytest.mark.parametrize("local_files", [False, True])
def test_no_client_cuts_a_schema_or_a_description(local_files):
    for tool in listing(local_files=local_files):
        assert len(json.dumps(tool["inputSchema"], separators=(",", ":"))) < 4000
        assert len(tool["description"]) <= 2048


def actions():
    full = SessionCall.model_json_schema()
    kinds = forms(full["properties"]["actions"]["items"], full["$defs"])
    return {kind["properties"]["type"]["const"]: kind for kind in kinds}


def test_every_action_is_explained():
    listed = SHORT["browser_session"]["properties"]["actions"]
    lines = LISTING[0]["description"].splitlines()
    guide = {name: line for line in lines for name in line.partition(":")[0].split(", ")}
    for name, action in actions().items():
        assert all(field in guide[name] for field in action.get("required", [name]))
        assert (
            action["properties"].keys() - listed["items"]["properties"].keys() <= ACTION_FIELDS_FOR_PROGRAMS
        )


def test_the_skill_names_every_action_and_its_calls_are_valid():
    skill = (files("tabyard") / "skills/tabyard-browser/SKILL.md").read_text("utf-8")
    assert all(f"| `{name}` |" in skill for name in actions())
    calls = re.findall(r'^\{"operation".*', skill, re.MULTILINE)
    assert [parse(SessionCall, json.loads(call)) for call in calls]

"""A program that was written against any release works with this one."""

import copy
import functools
from importlib.metadata import version

import pytest

from tests.releases.comparing import breaking_changes
from tests.releases.interface import current_interface
from tests.releases.recorded import FOLDER, RELEASES, read

GONE = object()
NEW_BROWSER = "components/schemas/NewBrowser"
BROWSER = "components/schemas/BrowserAnswer"
CREATE = "paths/~v1~browsers/post"
TEXT, WHOLE = {"type": "string"}, {"type": "integer"}
VARIABLES = "variables/takes/properties"
CLIENT = "tabyard.client.Tabyard"


def test_this_version_is_recorded():
    assert FOLDER / version("tabyard") in RELEASES, "Run scripts/record-release."


def test_nothing_that_a_release_offered_is_broken():
    broken = [
        f"{release.name}, {part}: {change}"
        for part, offered in current_interface().items()
        for release in RELEASES
        if (release / f"{part}.json").exists()
        for change in breaking_changes(part, read(release, part), offered)
    ]

    assert not broken, "\n".join(broken)


@functools.cache
def first_release(part):
    return read(FOLDER / "0.1.0", part)


def changes_after(part, path, value):
    """Edits a copy of the first release. In `path`, ~ is a slash. A function gets what was there."""
    holder = edited = copy.deepcopy(first_release(part))
    *parents, name = (0 if step == "0" else step.replace("~", "/") for step in path.split("/"))
    for parent in parents:
        holder = holder[parent]
    if value is GONE:
        del holder[name]
    else:
        holder[name] = value(holder[name]) if callable(value) else value
    assert edited != first_release(part)
    return "\n".join(breaking_changes(part, first_release(part), edited))


def plus(item):
    return lambda items: [*items, item]


def minus(item):
    return lambda items: [each for each in items if each != item]


@pytest.mark.parametrize(
    ("part", "path", "value", "complaint"),
    [
        ("openapi", CREATE, GONE, "POST /v1/browsers: is gone"),
        ("openapi", f"{CREATE}/responses/201", GONE, "201: is gone"),
        (
            "openapi",
            f"{CREATE}/security/0",
            lambda way: dict.fromkeys(way, ("admin",)),
            "needs the scope admin",
        ),
        ("openapi", f"{NEW_BROWSER}/properties/locale", GONE, "locale: is gone"),
        ("openapi", f"{NEW_BROWSER}/properties/locale", TEXT, "locale: can no longer be null"),
        ("openapi", f"{NEW_BROWSER}/required", ["name"], "now needs name"),
        ("openapi", f"{NEW_BROWSER}/properties/credential_ids/maxItems", 1, "maxItems"),
        ("openapi", f"{BROWSER}/properties/usage", GONE, "data > items > usage: is gone"),
        ("openapi", f"{BROWSER}/properties/id", {"type": ["string", "null"]}, "id: may now be null"),
        ("openapi", f"{BROWSER}/properties/id", WHOLE, "id: can no longer be string"),
        ("openapi", f"{BROWSER}/required", minus("id"), "may now lack id"),
        ("routes", "WEBSOCKET ~connect", GONE, "WEBSOCKET /connect: is gone"),
        ("tools", "browser_session/takes/$defs/Click/properties/force", GONE, "force: is gone"),
        ("mcp", "scrape", GONE, "scrape: is gone"),
        ("mcp", "read_result/takes/properties/operation/enum", minus("lines"), "lost the value 'lines'"),
        ("errors", "not_found/status", 410, "status was 404, and is 410"),
        ("settings", f"{VARIABLES}/TABYARD_WARM", GONE, "TABYARD_WARM: is gone"),
        ("settings", f"{VARIABLES}/TABYARD_PORT/default", 80, "the default was 7420"),
        ("settings", f"{VARIABLES}/TABYARD_PORT/minimum", 1, "the minimum was 0"),
        ("cli", "tabyard keys create", GONE, "tabyard keys create: is gone"),
        ("cli", "tabyard keys create/takes/properties/-p", GONE, "-p: is gone"),
        ("cli", "tabyard keys create/takes/properties/--json", TEXT, "can no longer be boolean"),
        ("cli", "tabyard keys create/takes/required", plus("argument 2"), "now needs argument 2"),
        ("python", f"{CLIENT}.browsers.stop", GONE, "browsers.stop: is gone"),
        ("python", f"{CLIENT}.run/takes/properties/argument 1/const", "goal", "lost the value 'task'"),
        ("python", f"{CLIENT}.run/awaited", True, "awaited was False"),
    ],
)
def test_a_break_is_found(part, path, value, complaint):
    assert complaint in changes_after(part, path, value)


@pytest.mark.parametrize(
    ("part", "path", "value"),
    [
        ("openapi", "paths/~v1~new", {"get": {"responses": {}}}),
        ("openapi", f"{CREATE}/parameters", plus({"in": "query", "name": "new", "schema": TEXT})),
        ("openapi", f"{CREATE}/summary", "Other words"),
        ("openapi", f"{NEW_BROWSER}/properties/new", TEXT),
        ("openapi", f"{NEW_BROWSER}/properties/locale/anyOf", plus(WHOLE)),
        ("openapi", f"{NEW_BROWSER}/properties/credential_ids/maxItems", 1000),
        ("openapi", f"{BROWSER}/properties/new", TEXT),
        ("openapi", f"{BROWSER}/properties/name", TEXT),
        ("openapi", f"{BROWSER}/properties/state/enum", plus("new")),
        ("tools", "browser_session/takes/$defs/Click/properties/new", TEXT),
        ("errors", "new", {"status": 400}),
        ("settings", f"{VARIABLES}/TABYARD_NEW", TEXT),
        ("cli", "tabyard keys create/takes/required", []),
        ("python", f"{CLIENT}.run/takes/properties/new", {}),
    ],
)
def test_an_addition_passes(part, path, value):
    assert changes_after(part, path, value) == ""

import shlex
import uuid

import pytest

from tests.support.sessions import create, read


async def describe(server, key):
    async with server.http(key) as http:
        return await http.get("/v1/me")


def test_help_lists_every_command(tabyard):
    shown = tabyard("--help").out
    for command in ("serve", "doctor", "organisations", "projects", "keys", "browsers", "env", "exec"):
        assert f"\n  {command} " in shown
    assert tabyard("--version").out.startswith("tabyard ")


async def test_organisations_and_projects_are_created_listed_and_erased(operator):
    organisation = operator("organisations", "create", "cli-acme", "--json").json()
    assert (
        "Created project cli-shop"
        in operator("projects", "create", "cli-shop", "--organisation", "cli-acme").out
    )

    assert organisation["id"] in operator("organisations").out
    assert ["cli-shop", "cli-acme"] in [line.split()[1:3] for line in operator("projects").out.splitlines()]
    assert "cli-shop" in [project["name"] for project in operator("projects", "--json").json()]
    assert "now named cli-old" in operator("projects", "rename", "cli-acme/cli-shop", "cli-old").line()
    assert "Erased project cli-old" in operator("projects", "erase", "cli-old", "--yes").line()
    assert "cli-old" not in operator("projects").out


async def test_a_key_is_shown_once_and_stops_when_revoked(operator, server):
    secret = operator(
        "keys", "create", "[bold]laptop", "--scopes", "read, url", "--expires-in", "2h"
    ).out.strip()
    key = (await describe(server, secret)).json()
    assert sorted(key["scopes"]) == ["read", "url"]
    assert key["expires_at"]
    listed = operator("keys", "list").out
    assert "[bold]laptop" in listed
    assert secret not in listed

    assert operator("keys", "revoke", key["id"]).status == 0

    assert (await describe(server, secret)).status_code == 401


async def test_only_an_operators_key_makes_projects(operator, monkeypatch):
    plain, second = operator("keys", "create", "plain"), operator("keys", "create", "second", "--operator")

    monkeypatch.setenv("TABYARD_API_KEY", plain.out)
    assert operator("projects", "create", "cli-second").status == 1
    monkeypatch.setenv("TABYARD_API_KEY", second.out)
    assert operator("projects", "create", "cli-second").status == 0


async def test_sessions_are_listed_released_and_erased(operator, http):
    first, second = await create(http, tabyard={"metadata": {"job": "crawl"}}), await create(http)
    assert "job=crawl" in operator("browsers", "sessions", "--live").out
    newest = operator("browsers", "sessions", "--limit", 1, "--json")
    assert [session["id"] for session in newest.json()] == [second["id"]]
    assert "--limit" in newest.err

    unknown = str(uuid.uuid4())
    partly = operator("browsers", "release", unknown, first["id"])
    assert (partly.status, partly.out) == (1, f"Released session {first['id']}.\n")
    assert unknown in partly.err
    assert (await read(http, second))["status"] == "live"
    assert "Release it first" in operator("browsers", "erase", second["id"]).complaint()
    assert operator("browsers", "erase", first["id"], "--json").json() == {"erased": [first["id"]]}

    assert operator("browsers", "release", "--all").status == 0
    assert operator("browsers", "sessions", "--live", "--json").json() == []


async def test_env_prints_what_steels_sdks_read(operator, server):
    exported = dict(shlex.split(line)[1].split("=", 1) for line in operator("env").out.splitlines())

    assert exported == {
        "STEEL_BASE_URL": server.url,
        "STEEL_CONNECT_URL": server.connect_url,
        "STEEL_API_KEY": server.key,
    }


async def test_env_for_another_project_gives_a_key_of_that_project(operator, server):
    operator("projects", "create", "cli-env")

    secret = operator("env", "-p", "cli-env", "--json").json()["STEEL_API_KEY"]

    assert (await describe(server, secret)).json()["project"] == "cli-env"


@pytest.mark.parametrize(
    ("command", "variables", "named"),
    [
        ("keys", {"TABYARD_API_KEY": ""}, "Set TABYARD_API_KEY"),
        ("keys", {"TABYARD_API_KEY": "tby_wrong"}, "key"),
        ("keys", {"TABYARD_API_KEY": "“tby_pasted”"}, "Copy the key again"),
        ("keys", {"TABYARD_URL": "localhost:7420"}, "TABYARD_URL must be"),
        ("keys -p nowhere", {}, "project"),
        ("keys -p ''", {}, "not a project"),
        ("keys create k --scopes fly", {}, "scopes"),
        ("keys create k --expires-in soon", {}, "--expires-in"),
        ("keys create k --operator --scopes read", {}, "every scope"),
        ("projects create default", {}, "default"),
        ("browsers release", {}, "--all"),
        ("browsers release ..", {}, "not an ID"),
        ("serve --port many", {}, "--port 'many'"),
        ("serve --allow-private everything", {}, "--allow-private"),
        ("serve", {"TABYARD_WARM": "-1"}, "TABYARD_WARM"),
    ],
)
async def test_a_mistake_gets_a_sentence(operator, monkeypatch, command, variables, named):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)

    result = operator(*shlex.split(command))

    assert (result.status, result.out) == (1, "")
    [sentence] = result.err.splitlines()
    assert sentence.startswith("Error: ")
    assert named in sentence


async def test_an_address_that_is_not_tabyards_is_named(operator, site, monkeypatch):
    monkeypatch.setenv("TABYARD_URL", site.origin("127.0.0.1"))

    assert "not as Tabyard does" in operator("keys").err


async def test_serve_says_when_its_port_is_taken(server, tmp_path):
    done = server.cli("serve", "--port", server.settings["port"], "--data-dir", tmp_path)

    assert done.returncode == 1
    assert done.stderr.startswith("Error: Cannot listen")

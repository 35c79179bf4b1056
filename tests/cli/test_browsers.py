import shlex

import pytest
from websockets.exceptions import InvalidStatus

from tests.support.profiles import add_login, signed_in, visit


def create(tabyard, *arguments):
    return tabyard("browsers", "create", "--kind", "shell", *arguments).line()


async def test_a_name_keeps_its_sign_in_through_sleep_hibernation_and_forks(member, site):
    address = create(member, "agent-42")
    await visit(address, add_login(site).url("/login?ann"))

    assert member("browsers", "sleep", "agent-42").line() == "Browser agent-42 is asleep."
    assert "asleep" in member("browsers", "get", "agent-42").out
    assert member("browsers", "wake", "agent-42").line() == "Browser agent-42 is awake."
    assert member("browsers", "hibernate", "agent-42").line() == "Browser agent-42 is hibernated."
    assert "agent-42" in member("browsers", "list", "--state", "hibernated").out
    assert len(member("browsers", "sessions", "--status", "hibernated", "--json").json()) == 1
    assert member("browsers", "resume", "agent-42").line() == "Browser agent-42 is awake."
    assert member("browsers", "create", "agent-42").line() == address

    forks = member("browsers", "fork", "agent-42", "--count", 2).out.split()
    assert len(forks) == 2
    copy = member("browsers", "get", forks[1], "--json").json()
    assert await visit(copy["cdp_url"], site.url("/me")) == signed_in("ann")

    rotated = member("browsers", "rotate-url", "agent-42").line()
    assert await visit(rotated, site.url("/me")) == signed_in("ann")
    with pytest.raises(InvalidStatus):
        await visit(address, site.url("/me"))

    assert member("browsers", "release", "agent-42", forks[0]).status == 0
    assert member("browsers", "delete", forks[1], "--json").json() == {"deleted": [forks[1]]}
    assert member("browsers", "--json").json() == []


async def test_options_reach_the_browser_and_updates_keep_the_rest(member, site):
    options = (
        "--locale de-DE --timezone Asia/Tokyo --user-agent Agent/1 --dimensions 900x700 --delete-after 2d"
    )
    address = create(member, "a", *options.split(), "--metadata", "job=a=b", "--metadata", "old=1")
    script = "[navigator.language, new Date().getTimezoneOffset(), navigator.userAgent, innerWidth]"
    assert await visit(address, site.url(), script) == ["de-DE", -540, "Agent/1", 900]

    changes = "--sleep-after 5m --connection-idle 90 --delete-after never --metadata old= --metadata new=2"
    changed = member("browsers", "update", "a", *changes.split(), "--json").json()

    assert changed["metadata"] == {"job": "a=b", "new": "2"}
    idle = ("sleep_after_seconds", "connection_idle_seconds", "delete_after_idle_seconds")
    assert [changed[field] for field in idle] == [300, 90, None]
    assert len(member("browsers", "list", "--metadata", "new=2", "--json").json()) == 1
    assert member("browsers", "list", "--metadata", "new=3").err == "No browsers.\n"


async def test_stored_text_cannot_drive_the_terminal(member):
    create(member, "a", "--metadata", "title=[/bold]:smile:\x1b[2J\x9b\u202e\n")

    for command in ("list", "sessions", "get a"):
        assert r"[/bold]:smile:\x1b[2J\x9b\u202e\n" in member("browsers", *command.split()).out


@pytest.mark.parametrize(
    ("command", "named"),
    [
        ("get nobody", "no browser named nobody"),
        ("release nobody", "no browser named nobody"),
        ("get profiles", "tabyard profiles"),
        ("sleep ../sessions", "not an ID or a name"),
        ("get \x1b[2J", r"\x1b[2J"),
        ("create 'two words'", "name must be"),
        ("create ''", "name"),
        ("create --dimensions big", "1280x800"),
        ("create --timezone Mars/Base", "timezone"),
        ("create --profile nothing", "no profile"),
        ("create --metadata job", "job=crawl"),
        ("list --metadata job=\udcff", "UTF-8"),
        ("list -p \udcff", "project"),
        ("update a", "something to change"),
        ("update a --sleep-after soon", "--sleep-after"),
        ("sessions --live --status failed", "either"),
    ],
)
async def test_a_mistake_gets_a_sentence(operator, command, named):
    assert named in operator("browsers", *shlex.split(command)).complaint()


@pytest.mark.parametrize("arguments", [("list", "--\x1b[2J"), ("get", "a", "\x1b]0;title\x07")])
def test_wrong_usage_cannot_drive_the_terminal(tabyard, arguments):
    result = tabyard("browsers", *arguments)

    assert result.status == 2
    assert "Error: " in result.err
    assert "\x1b" not in result.err
    assert "\x07" not in result.err

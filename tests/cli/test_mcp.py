import asyncio
import contextlib
import json
import subprocess

import psutil

from tabyard.store.keyring import random_key
from tests.support.mcp import SIGN_IN, log_in, login_page, over_stdio, private_settings
from tests.support.server import TABYARD, clean_environment
from tests.support.waiting import PATIENCE, until

LOOPBACK = ("--allow-private", "127.0.0.1/32")


def alive(processes):
    found = []
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found


async def test_login_with_no_server_while_another_runs(tmp_path, site):
    settings = private_settings(tmp_path)
    of_an_installation = {
        "TABYARD_ROLE": "gateway",
        "TABYARD_DATABASE_URL": f"postgresql:///tabyard?host={tmp_path}",
        "TABYARD_BLOB_URL": (tmp_path / "its-blobs").as_uri(),
        "TABYARD_CLUSTER_SECRET": "secret-of-the-cluster",
        "TABYARD_MASTER_KEY": random_key().decode(),
        "TABYARD_TLS_CERT": str(tmp_path / "its.pem"),
    }
    async with over_stdio(settings, *LOOPBACK) as client, over_stdio(settings | of_an_installation) as other:
        assert len((await client.list_tools()).tools) == 4
        assert not (tmp_path / "private").exists()

        await log_in(client, login_page(site))
        script = [{"type": "executeJavaScript", "script": "return 6 * 7"}]
        result = await client.call_tool("scrape_with_actions", {"url": site.url(), "actions": script})
        assert '"jsResult":42' in result.content[0].text

        closed = await other.call_tool("scrape", {"url": site.url()})
        assert (closed.is_error, closed.structured_content["code"]) == (True, "VALIDATION_ERROR")
    assert sorted(folder.name for folder in (tmp_path / "private").iterdir()) == ["1", "2"]


async def test_login_through_a_server(server, site):
    async with over_stdio(
        {"TABYARD_URL": server.url, "TABYARD_API_KEY": server.key}, mode="legacy"
    ) as client:
        await log_in(client, login_page(site))


async def test_a_kill_leaves_nothing_running_and_keeps_a_named_login(tmp_path, site):
    env, url = clean_environment() | private_settings(tmp_path), login_page(site)
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    process = await asyncio.create_subprocess_exec(TABYARD, "mcp", *LOOPBACK, env=env, **pipes)

    async def ask(method, **params):
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        process.stdin.write(json.dumps(message).encode() + b"\n")
        return json.loads(await asyncio.wait_for(process.stdout.readline(), PATIENCE))["result"]

    async def call(**arguments):
        result = await ask("tools/call", name="browser_session", arguments=arguments)
        assert not result["isError"], result
        return result["structuredContent"]

    try:
        who = {"name": "test", "version": "1"}
        await ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=who)
        session = (await call(operation="open", url=url, name="mine"))["sessionId"]
        await call(operation="act", session_id=session, actions=[{"type": "snapshot"}, *SIGN_IN])
        family = psutil.Process(process.pid).children(recursive=True)
        key = (tmp_path / "private/1/api-key").read_text()
        assert any(each.name().startswith("chrom") for each in alive(family))
        assert key not in " ".join(family[0].cmdline())
    finally:
        process.kill()
        await process.wait()

    again = await asyncio.create_subprocess_exec(
        TABYARD, "browse", url, "--name", "mine", "--read", *LOOPBACK, env=env, **pipes
    )
    out, err = await asyncio.wait_for(again.communicate(), PATIENCE)
    assert b"Welcome back" in out, err
    await until(lambda: not alive(family), "the private server and its browser to end")


def test_mistakes_in_the_set_up(tabyard, monkeypatch):
    assert (
        "--allow-private 'lan' is not valid" in tabyard("browse", "x", "--allow-private", "lan").complaint()
    )
    assert "TABYARD_URL" in tabyard("browse", "x", "-p", "shop").complaint()
    monkeypatch.setenv("TABYARD_URL", "http://server.test")
    assert "TABYARD_API_KEY" in tabyard("browse", "x").complaint()
    assert "that server decides" in tabyard("browse", "x", *LOOPBACK).complaint()


def test_the_skill_is_printed(tabyard):
    assert tabyard("skill").out.startswith("---\nname: tabyard-browser\ndescription: ")

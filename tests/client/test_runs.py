"""Runs through both clients, with the examples taken from the manual's own text."""

import re
import shutil
import subprocess
import sys

import pytest

from tabyard import ApiError, AsyncTabyard
from tests.support.model import OPEN_SITE, ORDERS, ScriptedModel, Shop, call
from tests.support.node import ROOT, TSX
from tests.support.server import LIGHT, running


@pytest.fixture(scope="module")
def model():
    with ScriptedModel() as model:
        yield model


@pytest.fixture(scope="module")
def server(model, tmp_path_factory):
    # The examples name shop.example. This gives it an address that the server refuses to dial.
    resolve = "*.test=127.0.0.1,shop.example=127.0.0.2"
    with running(tmp_path_factory.mktemp("server"), resolve=resolve, **LIGHT, **model.settings()) as server:
        yield server


def example(language):
    return re.search(rf"```{language}\n(.*?)```", (ROOT / "docs/clients.md").read_text(), re.DOTALL)[1]


def python_example(folder):
    (folder / "example.py").write_text(example("python"))
    return sys.executable, "example.py"


def typescript_example(folder):
    """It imports the package as that is built, on plain Node."""
    source, package = ROOT / "clients/typescript", folder / "node_modules/tabyard"
    build = [TSX[0], ROOT / "node_modules/typescript/bin/tsc", "-p", source, "--outDir", package / "dist"]
    subprocess.run(build, check=True)
    shutil.copy(source / "package.json", package)
    (folder / "example.mjs").write_text(example("ts"))
    return TSX[0], "example.mjs"


@pytest.mark.parametrize("prepare", [python_example, typescript_example])
async def test_the_manuals_example_runs_as_written(server, model, tmp_path, prepare):
    model.will("Open my orders page and list the last three orders.", call("finish", result="None yet."))
    key = await server.new_key(prepare.__name__.replace("_", "-"))

    done = server.cli("exec", "--", *prepare(tmp_path), key=key, cwd=tmp_path)

    assert (done.returncode, done.stdout) == (0, "completed None yet.\n"), done.stderr
    async with AsyncTabyard(key, base_url=server.url) as client:
        (profile,), (run,) = await client.profiles.list(), [each async for each in client.runs.list()]
    assert profile["saved_at"]
    assert run["profile_id"] == profile["id"]


async def test_a_run_tells_its_steps_and_a_later_one_is_still_signed_in(server, site):
    shop, steps = Shop(site), []
    async with AsyncTabyard(server.key, base_url=server.url) as client:
        credential = await client.credentials.create(shop.credential())
        profile = await client.profiles.create({"name": "Shop", "site": shop.url})

        first = await client.run(
            f"Sign in at {shop.url} as ada@example.com",
            profile_id=profile["id"],
            credential_ids=[credential["id"]],
            on_step=steps.append,
        )
        second = await client.run(f"List my orders at {shop.url}", continue_from=first["id"])

        assert first["status"] == "completed", first
        assert len(steps) == first["step_count"] > 3
        assert steps == await client.runs.steps(first["id"])
        assert second["result"].splitlines() == ORDERS
        with pytest.raises(ApiError) as unknown:
            await client.runs.wait("run_unknown")
        assert unknown.value.status == 404


async def test_a_handoff_is_told_and_a_cancelled_run_is_returned(server, model, site):
    task = model.will(f"Ask for help at {site.url()}", OPEN_SITE, call("handoff", reason="Pick one"))
    async with AsyncTabyard(server.key, base_url=server.url) as client:
        started, links = await client.runs.create(task), []

        async def give_up(handoff):
            links.append(handoff["url"])
            await client.runs.cancel(started["id"])

        run = await client.runs.wait(started["id"], on_handoff=give_up)

    assert run["status"] == "cancelled"
    assert [link.startswith(server.url) for link in links] == [True]

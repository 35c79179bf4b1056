import signal
import subprocess

import pytest

from tests.support.server import TABYARD, clean_environment
from tests.support.waiting import PATIENCE, until


async def is_revoked(server, key):
    async with server.http(key) as http:
        return (await http.get("/v1/me")).status_code == 401


async def test_the_program_gets_a_key_of_its_own_and_keeps_its_status(server):
    done = server.cli("exec", "--", "sh", "-c", "env; exit 7")

    variables = dict(line.partition("=")[::2] for line in done.stdout.splitlines())
    assert done.returncode == 7
    assert (variables["STEEL_BASE_URL"], variables["STEEL_CONNECT_URL"]) == (server.url, server.connect_url)
    assert server.key not in done.stdout
    assert await is_revoked(server, variables["STEEL_API_KEY"])


def test_the_program_gets_none_of_the_servers_secrets(server):
    secrets = (
        "MASTER_KEY",
        "NEW_MASTER_KEY",
        "CLUSTER_SECRET",
        "MANAGED_PROXY",
        "MODEL_API_KEY",
        "DATABASE_URL",
    )
    environment = clean_environment() | {"TABYARD_URL": server.url, "TABYARD_API_KEY": server.key}
    environment |= {f"TABYARD_{name}": "for-the-server-alone" for name in secrets} | {"MINE": "kept"}

    shown = subprocess.check_output(
        [TABYARD, "exec", "--", "env"], env=environment, text=True, timeout=PATIENCE
    )

    assert "MINE=kept" in shown
    assert "for-the-server-alone" not in shown


@pytest.mark.parametrize(("how", "status"), [(signal.SIGTERM, 143), (signal.SIGKILL, -9)])
async def test_the_key_is_revoked_however_exec_ends(server, how, status):
    environment = clean_environment() | {"TABYARD_URL": server.url, "TABYARD_API_KEY": server.key}
    command = [TABYARD, "exec", "--", "sh", "-c", "echo $STEEL_API_KEY; read -r _"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=environment, text=True, **pipes) as process:  # noqa: ASYNC220
        key = process.stdout.readline().strip()
        assert not await is_revoked(server, key)

        process.send_signal(how)

        assert process.wait(PATIENCE) == status
        await until(lambda: is_revoked(server, key), "the key to be revoked")


async def test_a_missing_program_gets_a_sentence(server):
    done = server.cli("exec", "--", "no-such-program")

    assert done.returncode == 127
    assert done.stderr == "Error: Cannot run 'no-such-program': No such file or directory.\n"

"""The tutorial, followed block by block: its files are saved, its commands typed and its output compared."""

import contextlib
import shlex
import socket
import subprocess
import sys
from pathlib import Path

import psutil

from tests.support.ports import free_port
from tests.support.server import SERVE, clean_environment
from tests.support.waiting import until
from tests.test_manual import ROOT, parse

DONE = "The block ended with"


@contextlib.contextmanager
def terminal(folder):
    """One shell for all the commands. It answers what each block printed."""
    with subprocess.Popen(
        ["bash", "-e"],
        cwd=folder,
        env=clean_environment(),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as shell:

        def run(commands):
            print(f"{commands}echo {DONE} $?", file=shell.stdin, flush=True)
            printed = ""
            while not (line := shell.stdout.readline()).startswith(DONE):
                printed += line
            assert line == f"{DONE} 0\n", f"{commands}{printed}"
            return printed

        try:
            yield run
        finally:
            for child in psutil.Process(shell.pid).children(recursive=True):
                with contextlib.suppress(psutil.NoSuchProcess):
                    child.kill()


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


async def test_the_tutorial_ends_signed_in(start_server, tmp_path):
    """Only the ports and the key differ from the page, and `scripts/serve` installs nothing."""
    (tmp_path / ".venv").symlink_to(Path(sys.prefix))
    shop_port = free_port()
    own = {"8765": str(shop_port)}
    server, printed, compared = None, None, []

    with terminal(tmp_path) as run:
        for block in (token for token in parse(ROOT / "docs/tutorial.md") if token.type == "fence"):
            text = block.content
            for written, used in own.items():
                text = text.replace(written, used)
            if block.info == "python":
                (tmp_path / text.splitlines()[0].removeprefix("# ")).write_text(text)
            elif block.info == "text":
                assert printed == text
                compared.append(text)
            elif not text.startswith("scripts/serve"):
                printed = run(text)
                if text.endswith("&\n"):
                    await until(lambda: is_listening(shop_port), "the shop")
            elif server:
                server.stop()
                server.start()
            else:
                server = start_server(command=(*SERVE, *shlex.split(text)[1:]), allow_private=None)
                own |= {"http://127.0.0.1:7420": server.url, "tby_…": server.key}

    assert compared[-2:] == ["Signed in as ada.\n"] * 2

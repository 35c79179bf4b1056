import json
import os
import sys
import uuid
from dataclasses import dataclass

import pytest

from tabyard.cli.main import main


@dataclass
class Result:
    status: int
    out: str
    err: str

    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    def line(self):
        assert self.status == 0, self.err
        [line] = self.out.splitlines()
        return line

    def complaint(self):
        assert (self.status, self.out) == (1, ""), self.err
        [sentence] = self.err.splitlines()
        assert sentence.startswith("Error: ")
        return sentence


@pytest.fixture
def tabyard(monkeypatch, capfd):
    """Runs the command in this process, which saves starting Python each time."""
    for name in [name for name in os.environ if name.startswith("TABYARD_")]:
        monkeypatch.delenv(name)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["tabyard", *map(str, arguments)])
        with pytest.raises(SystemExit) as ending:
            main()
        return Result(ending.value.code, *capfd.readouterr())

    return run


@pytest.fixture
def operator(tabyard, server, monkeypatch):
    """The command, set up to call the shared server with the operator's key."""
    monkeypatch.setenv("TABYARD_URL", server.url)
    monkeypatch.setenv("TABYARD_API_KEY", server.key)
    return tabyard


@pytest.fixture
async def member(operator, server, monkeypatch):
    """The command, with every scope in a project of its own."""
    key = await server.new_key(f"cli-{uuid.uuid4().hex}", ("read", "write", "url", "admin"))
    monkeypatch.setenv("TABYARD_API_KEY", key)
    return operator

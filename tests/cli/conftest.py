import json
import os
import sys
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

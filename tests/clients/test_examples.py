import sys

import pytest

from tests.support.node import ROOT, TSX

pytestmark = pytest.mark.light

EXAMPLES = sorted(path for path in (ROOT / "examples").iterdir() if path.suffix in (".py", ".ts"))


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.name)
async def test_an_example_prints_the_title_and_releases_its_session(server, http, site, example):
    runner = TSX if example.suffix == ".ts" else [sys.executable]

    done = server.cli("exec", "--", *runner, example, site.url(), cwd=ROOT)

    assert (done.returncode, done.stdout) == (0, "Home\n"), done.stderr
    assert (await http.get("/v1/sessions", params={"status": "live"})).json()["sessions"] == []

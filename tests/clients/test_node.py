"""The promises themselves are in the TypeScript files beside this one."""

import re
from pathlib import Path

import pytest

from tests.support.node import run_typescript
from tests.support.site import Reply


@pytest.mark.parametrize("suite", ["sdk.ts", "puppeteer.ts"])
async def test_node_clients_work_unchanged(server, site, suite):
    site.add("/editor", "<textarea style='width: 300px; height: 300px'></textarea>")
    site.add(
        "/form",
        "<input type=file><a href=/report.csv>Report</a><button onclick=window.open('/editor')>Edit</button>",
    )
    site.add("/report.csv", Reply("a,b", headers={"Content-Disposition": "attachment; filename=report.csv"}))

    report = run_typescript(server, Path(__file__).with_name(suite), site.origin())

    assert re.search(r"\bpass [1-9]", report), report

"""Our own TypeScript client. Its promises are in tabyard.ts."""

import re
import subprocess
from pathlib import Path

import pytest

from tests.support.node import ROOT, TSX, run_typescript

pytestmark = pytest.mark.light

SUITE = Path(__file__).with_name("tabyard.ts")


def test_the_client_works(server, site):
    site.add("/login", "<form method=post action=/in><input type=password name=p><button>Go</button></form>")
    site.add("/in", "Welcome")

    report = run_typescript(server, SUITE, site.origin(), server.key)

    assert re.search(r"\bpass [1-9]", report), report
    assert site.seen("/in")[0].body == b"p=next-secret"


def test_its_types_take_good_calls_and_refuse_a_bad_one():
    options = ["--noEmit", "--strict", "--skipLibCheck", "--module", "nodenext", "--types", "node"]
    command = [TSX[0], "node_modules/typescript/bin/tsc", *options, SUITE]

    checked = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)

    assert checked.returncode == 0, checked.stdout

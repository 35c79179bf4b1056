"""No request that schemathesis makes of the OpenAPI document gets a 500, or an answer outside its schema."""

import json
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from tests.bad_input.mangling import DEPTH

ONLY_LOOPBACK = [
    "unshare",
    "--map-root-user",
    "--net",
    "sh",
    "-c",
    'PATH=$PATH:/usr/sbin; ip link set lo up && exec "$@"',
    "sh",
]


@pytest.mark.skipif(sys.platform != "linux", reason="It needs a network namespace.")
@pytest.mark.timeout(180 * DEPTH)
def test_every_operation_answers_within_its_schema(tmp_path):
    command = [*ONLY_LOOPBACK, sys.executable, "-m", "tests.bad_input.generated_requests", tmp_path]
    ran = subprocess.run(command, cwd=Path(__file__).parents[2], stdout=subprocess.PIPE, check=True)
    report = json.loads(ran.stdout)
    statuses = report["statuses"]
    total = sum(map(Counter, statuses.values()), Counter())
    print(*statuses.items(), f"{len(statuses)} operations, {total.total()} requests: {total}", sep="\n")

    assert report["faults"] == []
    assert "Traceback" not in report["log"]
    assert [operation for operation, seen in statuses.items() if seen.keys() <= {"404"}] == []

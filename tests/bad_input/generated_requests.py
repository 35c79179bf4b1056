"""Sends schemathesis's requests to every operation of a real server, and prints a report as JSON.

Those requests name any host at all, so this runs only where loopback is the whole network.
"""

import json
import random
import re
import socket
import sys
from collections import Counter
from pathlib import Path

import httpx2
import requests
import schemathesis
from hypothesis import Phase, settings
from schemathesis import GenerationMode
from schemathesis.core.failures import FailureGroup
from schemathesis.specs.openapi import checks

from tabyard.tools.catalog import TOOLS
from tests.bad_input.mangling import DEPTH, fuzz
from tests.bad_input.real_objects import RealObjects
from tests.support.model import ScriptedModel
from tests.support.server import running
from tests.support.site import Site

CHECKS = [
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_headers_conformance,
    checks.response_schema_conformance,
]
STARTS_A_BROWSER = re.compile(
    r"POST .*/(sessions|browsers|runs|fork|scrape\w*|screenshot|pdf|browser_session)"
)
ENDS_THE_BROWSER = re.compile(r"POST .*/release|DELETE /v1/browsers/.*")


def with_each_tool(document):
    """The document takes any object for a tool, and each tool has a schema of its own."""
    for name, tool in TOOLS.items():
        schema = tool.request.model_json_schema(ref_template="#/components/schemas/Tool{model}")
        parts = {f"Tool{part}": inner for part, inner in schema.pop("$defs", {}).items()}
        document["components"]["schemas"] |= parts
        operation = document["paths"]["/api/v1/tools/{name}"]["post"] | {
            "operationId": name,
            "parameters": [],
            "requestBody": {"required": True, "content": {"application/json": {"schema": schema}}},
        }
        document["paths"][f"/api/v1/tools/{name}"] = {"post": operation}
    return document


def cases_for(operation):
    cases = []
    for mode in GenerationMode:
        if mode is GenerationMode.POSITIVE or operation.body or operation.query:

            @fuzz(operation.as_strategy(mode), cases=1 if DEPTH == 1 else 2)
            def collect(case):
                cases.append(case)

            collect()
    if DEPTH > 1:
        bounds = operation.schema.iter_coverage_cases(
            operation,
            generation_modes=list(GenerationMode),
            generation_config=operation.schema.config.generation,
        )
        cases += [case for case in bounds if case.method.upper() == operation.method.upper()]
    return cases


class Trial:
    def __init__(self, server, objects):
        self._server, self._objects = server, objects
        self._chance = random.Random(0)
        self._client = requests.Session()
        self._client.trust_env = False
        self.statuses, self.faults = {}, []

    def run(self, operation):
        statuses = self.statuses[operation.label] = Counter()
        browsers_left = DEPTH
        simplest, *others = cases_for(operation)
        self._chance.shuffle(others)
        for case in (simplest, *others):
            self._make_real(case, wholly=case is simplest)
            status = self._send(case)
            statuses[status] += 1
            if status < 300 and STARTS_A_BROWSER.fullmatch(operation.label):
                self._objects.tidy()
                if (browsers_left := browsers_left - 1) == 0:
                    self._objects.allow_no_more_browsers()
        if operation.method.upper() != "GET":
            self._objects.tidy()

    def _make_real(self, case, wholly):
        objects = self._objects
        if wholly or self._chance.random() < 0.9:
            case.headers.pop("Tabyard-Project", None)
            case.path_parameters = {name: objects.for_path(case.path, name) for name in case.path_parameters}
        case.query = objects.mixed_into(case.query, wholly)
        if isinstance(case.body, dict) and len(case.body) > 4 and self._chance.random() < 0.7:
            # With many fields, one of them is nearly always refused, and the rest are never used.
            kept = {*self._chance.sample(sorted(case.body), 2), *objects.NEEDED}
            case.body = {name: value for name, value in case.body.items() if name in kept}
        case.body = objects.mixed_into(case.body, wholly)

    def _send(self, case):
        headers = {"steel-api-key": self._server.key}
        answer = case.call(self._server.url, self._client, headers, timeout=90)
        try:
            case.validate_response(answer, CHECKS)
            fault = "a 500" if answer.status_code == 500 else None
        except FailureGroup as failures:
            fault = "; ".join(f"{each.title}: {each.message[:300]}" for each in failures.exceptions)
        if fault:
            sent = answer.request
            self.faults.append(f"{fault}, from {sent.method} {sent.path_url[:300]} {sent.body!r:.1000}")
        return answer.status_code


def main(folder):
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "This needs a network namespace of its own."
    settings.register_profile(
        "seeded", derandomize=True, deadline=None, database=None, phases=[Phase.generate]
    )
    settings.load_profile("seeded")
    with (
        Site() as site,
        ScriptedModel() as model,
        # No name reaches the system's resolver, which may answer over a socket in the file system.
        running(folder, warm=0, resolve="*=127.0.0.1", max_sessions=4, **model.settings()) as server,
        httpx2.Client(
            base_url=server.url, headers={"X-API-Key": server.key}, timeout=90, trust_env=False
        ) as http,
    ):
        document = http.get("/openapi.json").json()
        schema = schemathesis.openapi.from_dict(with_each_tool(document) if DEPTH > 1 else document)
        operations = [each.ok() for each in schema.get_all_operations()]
        trial = Trial(server, RealObjects(http, site))
        for operation in sorted(operations, key=lambda each: bool(ENDS_THE_BROWSER.fullmatch(each.label))):
            trial.run(operation)
    print(json.dumps({"statuses": trial.statuses, "faults": trial.faults, "log": server.log()}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))

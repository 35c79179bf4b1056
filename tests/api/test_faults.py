"""Faults that no real route has, in routes made to have them."""

import asyncio
import json

import httpx2
import pytest
from fastapi import FastAPI
from starlette.requests import ClientDisconnect, Request

from tabyard.api.hangup import unless_hung_up
from tabyard.api.metrics import Metrics
from tabyard.api.outcomes import Outcomes
from tabyard.api.paths import plain_path
from tabyard.core.jobs import Supervisor


async def test_an_unexpected_exception_is_a_500_that_tells_nothing():
    app = FastAPI()
    app.add_middleware(Outcomes, Metrics(Supervisor()))

    @app.get("/v1/broken")
    async def broken():
        raise RuntimeError("hunter2")

    async with httpx2.AsyncClient(transport=httpx2.ASGITransport(app), base_url="http://test") as http:
        answer = await http.get("/v1/broken")
    assert (answer.status_code, answer.headers["x-should-retry"]) == (500, "false")
    assert json.loads(answer.text)["code"] == "internal_error"
    assert "hunter2" not in answer.text


async def test_work_unwinds_when_its_caller_hangs_up():
    messages, unwound = asyncio.Queue(), []
    request = Request({"type": "http"}, messages.get)
    messages.put_nowait({"type": "http.request"})
    assert await unless_hung_up(request, asyncio.sleep(0, "done")) == "done"

    async def work():
        try:
            messages.put_nowait({"type": "http.disconnect"})
            await asyncio.Event().wait()
        finally:
            unwound.append(await asyncio.sleep(0, True))

    with pytest.raises(ClientDisconnect):
        await unless_hung_up(request, work())
    assert unwound == [True]


@pytest.mark.parametrize(
    ("sent", "prefix", "plain"),
    [
        ("//v1/me/", "", "/v1/me"),
        ("/a/b/v1/me", "/a/b", "/v1/me"),
        ("/a/b", "/a/b", "/"),
        ("/av1/me", "/a", "/av1/me"),
        ("/v1/me", "/v1", "/v1/me"),
        ("/v1/v1/me", "/v1", "/v1/me"),
        # Neither may turn the deletion of one file into the deletion of all.
        ("/v1/sessions/s/files/%2F", "", "/v1/sessions/s/files/%2F"),
        ("/v1/sessions/s/files//", "", "/v1/sessions/s/files/"),
    ],
)
def test_spellings_of_a_path(sent, prefix, plain):
    assert plain_path(sent, prefix, {"", "v1"}) == plain

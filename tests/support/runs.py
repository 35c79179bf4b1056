"""Shorthand for runs over REST."""

import json

from tests.support.waiting import until


class RunClient:
    def __init__(self, http):
        self.http = http

    async def post(self, path, /, **body):
        answer = await self.http.post(path, json=body)
        assert answer.is_success, answer.text
        return answer.json()

    async def refusal(self, path="/v1/runs", /, **body):
        answer = await self.http.post(path, json=body)
        return answer.status_code, answer.json().get("code"), answer.json().get("param")

    async def start(self, task, **body):
        return await self.post("/v1/runs", task=task, **body)

    async def get(self, run):
        return (await self.http.get(f"/v1/runs/{run['id']}")).json()

    async def when(self, run, field):
        """The run, once the field has a value."""

        async def is_set():
            return (current := await self.get(run))[field] and current

        return await until(is_set, f"the run's {field}")

    async def do(self, task, **body):
        run = await self.start(task, **body)
        # The stream ends with the run. A server's first run may spend long on importing its model's SDK.
        await self.events(run)
        return await self.when(run, "ended_at")

    async def steps(self, run):
        return (await self.http.get(f"/v1/runs/{run['id']}/steps")).json()["data"]

    async def events(self, run, headers=None):
        answer = await self.http.get(f"/v1/runs/{run['id']}/events", headers=headers)
        assert answer.headers["content-type"].startswith("text/event-stream")
        blocks = [block for block in answer.text.split("\n\n") if block.startswith("event")]
        events = [dict(line.split(": ", 1) for line in block.split("\n")) for block in blocks]
        return [event | {"data": json.loads(event["data"])} for event in events]

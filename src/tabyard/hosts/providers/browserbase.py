"""The adapter for Browserbase."""

import contextlib

from tabyard.core.states import EndReason
from tabyard.hosts.providers.adapter import (
    CREATE_SECONDS,
    HOUR_MS,
    LABEL,
    Adapter,
    Asked,
    Json,
    Remote,
    Support,
    given,
    segment,
    spaced,
)
from tabyard.hosts.providers.api import ProviderError

_ENDINGS = {
    "ERROR": EndReason.BROWSER_CRASHED,
    "TIMED_OUT": EndReason.TIMEOUT,
    "COMPLETED": EndReason.USER_REQUESTED,
}


class Browserbase(Adapter):
    kind = "browserbase"
    title = "Browserbase"
    base_url = "https://api.browserbase.com"
    key_header = "X-BB-API-Key"
    support = Support(
        6 * HOUR_MS,
        frozenset(
            {"dimensions", "blockAds", "region", "solveCaptcha", "useProxy", "proxyUrl", "extensionIds"}
        ),
        regions=("us-west-2", "us-east-1", "eu-central-1", "ap-southeast-1"),
        max_extensions=1,
        fields=("project_id",),
    )

    async def create(self, asked: Asked, label: str) -> Remote:
        settings = {
            "viewport": asked.dimensions,
            "blockAds": asked.block_ads,
            "solveCaptchas": asked.solve_captcha,
        }
        body = {
            "projectId": self.account.fields.get("project_id"),
            "timeout": self.lifetime(asked, 1000),
            "keepAlive": True,
            "browserSettings": given(settings),
            "region": asked.region,
            "proxies": _proxies(asked),
            "extensionId": asked.extensions and asked.extensions[0],
            "userMetadata": {LABEL: label},
        }
        made = await self.api.call("POST", "/v1/sessions", given(body), seconds=CREATE_SECONDS)
        link = None
        with contextlib.suppress(ProviderError):  # The session is worth having without its live view.
            link = (await self.api.call("GET", f"/v1/sessions/{segment(made['id'])}/debug")).get(
                "debuggerFullscreenUrl"
            )
        return Remote(id=made["id"], connect_url=made["connectUrl"], **self.links(link, enforced=False))

    async def ending(self, remote_id: str) -> EndReason | None:
        return _ENDINGS.get((await self.api.call("GET", f"/v1/sessions/{segment(remote_id)}"))["status"])

    async def release(self, remote_id: str) -> None:
        body = {"status": "REQUEST_RELEASE", "projectId": self.account.fields.get("project_id")}
        await self.api.call("POST", f"/v1/sessions/{segment(remote_id)}", given(body))

    async def first_page(self) -> object:
        return await self.api.call("GET", "/v1/sessions", query={"status": "RUNNING"})

    async def find(self, label: str) -> list[str]:
        running = await self.api.call("GET", "/v1/sessions", query={"status": "RUNNING"})
        return [each["id"] for each in running if (each.get("userMetadata") or {}).get(LABEL) == label]


def _proxies(asked: Asked) -> bool | list[Json] | None:
    if asked.proxy:
        return [{"type": "external", "server": asked.proxy.address, **asked.credentials}]
    if asked.place:
        return [
            {
                "type": "browserbase",
                "geolocation": given(asked.place | {"city": spaced(asked.place.get("city"))}),
            }
        ]
    return asked.use_proxy

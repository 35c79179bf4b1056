"""The adapter for Kernel.

Kernel sets no lifetime of its own, so only our deadline ends a browser that stays connected.
"""

import contextlib
import re

from tabyard.core.providers import ProviderAccount
from tabyard.core.spec import Dimensions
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
)
from tabyard.hosts.providers.api import ProviderError


class Kernel(Adapter):
    kind = "kernel"
    title = "Kernel"
    base_url = "https://api.onkernel.com"
    key_header = "Authorization"
    support = Support(
        72 * HOUR_MS,
        frozenset(
            {"dimensions", "headless", "region", "solveCaptcha", "useProxy", "proxyUrl", "extensionIds"}
        ),
        regions=("us-east", "us-west", "eu-west", "ap-southeast"),
        fields=("project_id",),
    )

    @classmethod
    def headers(cls, account: ProviderAccount) -> dict[str, str]:
        return given(
            {cls.key_header: f"Bearer {account.key}", "X-Kernel-Project-Id": account.fields.get("project_id")}
        )

    async def create(self, asked: Asked, label: str) -> Remote:
        proxy_id = await self._store_proxy(asked, label)
        # Its CAPTCHA solver comes with a proxy, unless that is turned off.
        direct = {"mode": "direct"} if asked.solve_captcha and asked.use_proxy is False else None
        body = {
            "timeout_seconds": self.lifetime(asked, 1000),
            "viewport": asked.dimensions,
            "headless": asked.headless,
            "region": asked.region,
            "stealth": asked.solve_captcha,
            "proxy": {"id": proxy_id} if proxy_id else direct,
            "extensions": [{"id": each} for each in asked.extensions or ()] or None,
            "tags": {LABEL: label},
        }
        try:
            made = await self.api.call("POST", "/browsers", given(body), seconds=CREATE_SECONDS)
        except ProviderError as error:
            if proxy_id and error.is_definite:
                try:
                    await self.tidy(label, proxy_id)
                except ProviderError:
                    error.left_something = True
            raise
        links = self.links(made.get("browser_live_view_url"), enforced=False)
        if made.get("browser_live_view_url"):
            with contextlib.suppress(ProviderError):
                path = f"/browsers/{segment(made['session_id'])}/live_view"
                links |= self.links(
                    (await self.api.call("POST", path, {"scope": "read"})).get("url"), enforced=True
                )
        size = asked.dimensions or {"width": 1920, "height": 1080}
        return Remote(
            id=made["session_id"],
            connect_url=made["cdp_ws_url"],
            proxy_id=proxy_id,
            dimensions=Dimensions(**size),
            **links,
        )

    async def ending(self, remote_id: str) -> EndReason | None:
        found = await self.api.call(
            "GET", f"/browsers/{segment(remote_id)}", query={"include_deleted": "true"}
        )
        return EndReason.USER_REQUESTED if found.get("deleted_at") else None

    async def release(self, remote_id: str) -> None:
        await self.api.call("DELETE", f"/browsers/{segment(remote_id)}")

    async def first_page(self) -> object:
        return await self.api.call("GET", "/browsers", query={"limit": 1})

    async def find(self, label: str) -> list[str]:
        found = await self.api.call("GET", "/browsers", query={f"tags[{LABEL}]": label})
        return [each["session_id"] for each in found if (each.get("tags") or {}).get(LABEL) == label]

    async def tidy(self, label: str, proxy_id: str | None) -> None:
        if proxy_id:
            stored = [proxy_id]
        else:
            found = await self.api.call("GET", "/proxies", query={"name": _proxy_name(label)})
            stored = [each["id"] for each in found if each.get("name") == _proxy_name(label)]
        for each in stored:
            await self.api.call("DELETE", f"/proxies/{segment(each)}")

    async def _store_proxy(self, asked: Asked, label: str) -> str | None:
        body: Json
        if proxy := asked.proxy:
            config = {"host": proxy.host, "port": proxy.port, **asked.credentials}
            body = {"type": "custom", "protocol": proxy.scheme, "config": config}
        elif asked.use_proxy:
            city = asked.place.get("city")  # Kernel writes newyork.
            place = asked.place | {"city": city and re.sub("[_ ]", "", city).lower()}
            body = {"type": "residential", "config": given(place)}
        else:
            return None
        return str(
            (await self.api.call("POST", "/proxies", given(body | {"name": _proxy_name(label)})))["id"]
        )


def _proxy_name(label: str) -> str:
    return f"{LABEL}-{label}"

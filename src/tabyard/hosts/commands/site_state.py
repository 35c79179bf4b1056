"""What a site profile saves: the cookies, and the localStorage of a few origins."""

import json

from tabyard.core.saved import STATE_TOO_LARGE
from tabyard.hosts.protocol import Command, Site
from tabyard.page.context.cookies import read_cookies
from tabyard.page.logins.vault import Vault


class ReadSiteState(Command[str]):
    """Answers with JSON text, since sites store lone surrogates."""

    counts_as_activity = False

    origins: tuple[str, ...]
    max_bytes: int

    async def run(self, site: Site) -> str:
        areas = await site.browser.state.storage.local_storage()
        storage = {origin: areas.get(f"{origin}/", {}) for origin in self.origins}
        if (
            sum(len(key) + len(value) for items in storage.values() for key, value in items.items())
            > self.max_bytes
        ):
            raise STATE_TOO_LARGE(
                f"localStorage is past the {self.max_bytes // 1024} KiB that a site profile holds."
            )
        cookies = [cookie.model_dump(exclude_none=True) for cookie in await read_cookies(site.browser.tabs)]
        return json.dumps({"cookies": cookies, "localStorage": storage})

    def concealed(self, result: str, vault: Vault) -> str:
        """A cookie or an entry that holds a password is left out, since a masked one would be of no use."""
        state, finds = json.loads(result), vault.passwords.finds
        cookies = [each for each in state["cookies"] if not finds(f"{each['name']}={each['value']}")]
        storage = {
            origin: {key: value for key, value in items.items() if not finds(f"{key}={value}")}
            for origin, items in state["localStorage"].items()
        }
        return json.dumps({"cookies": cookies, "localStorage": storage})

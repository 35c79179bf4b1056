"""The one way out of a browser for a command's result, so that none can forget to hide a credential."""

import asyncio

from tabyard.core.errors import TabyardError
from tabyard.hosts.protocol import Command, R, Site


async def run_concealed(command: Command[R], site: Site) -> R:
    vault = site.pages.vault
    try:
        result = await command.run(site)
    except TabyardError as error:
        if vault.concealer:
            error.message = vault.concealer.text(error.message)
            error.args = (error.message,)
        raise
    if not vault.concealer or result is None or isinstance(result, bytes):
        return result
    return await asyncio.to_thread(command.concealed, result, vault)

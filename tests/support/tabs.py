"""Shorthand for tabs that a test drives itself."""

from tabyard.page.navigation import Navigation


async def navigate(tab, url, wait_until="load", timeout=30):
    with Navigation(tab).watching() as navigation:
        return await navigation.go(url, wait_until, timeout)

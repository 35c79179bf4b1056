"""Prints a page's title. Run: tabyard exec -- python examples/playwright_session.py URL"""

import sys

from playwright.sync_api import sync_playwright
from steel import Steel

steel = Steel()  # Reads STEEL_BASE_URL and STEEL_API_KEY.
session = steel.sessions.create()
try:
    with sync_playwright() as playwright:
        browser = playwright.chromium.connect_over_cdp(session.websocket_url)
        page = browser.contexts[0].pages[0]
        page.goto(sys.argv[1] if len(sys.argv) > 1 else "https://example.com")
        print(page.title())
finally:
    steel.sessions.release(session.id)

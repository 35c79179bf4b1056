"""Commands for Selenium, which go to the chromedriver beside the browser."""

from pydantic import Field, JsonValue

from tabyard.browser.webdriver import WebDriverAnswer
from tabyard.hosts.protocol import Command, CommandContext

_SIZES_WINDOW = ("/window/rect", "/window/maximize", "/window/fullscreen")
# What chromedriver sends for these on its own link, where it is not overheard.
_ENABLES = {"/webauthn/": b'"WebAuthn.enable"', "/fedcm/": b'"FedCm.enable"'}


class BeginWebDriver(Command[WebDriverAnswer]):
    name = "BeginWebDriver"

    capabilities: dict[str, JsonValue]

    async def run(self, context: CommandContext) -> WebDriverAnswer:
        return await context.browser.webdriver.begin(self.capabilities)


class CallWebDriver(Command[WebDriverAnswer | None]):
    """None if the browser has no WebDriver session."""

    name = "CallWebDriver"

    method: str
    path: str
    body: str = Field("", repr=False)

    @property
    def repeatable(self) -> bool:
        return self.method == "GET"

    async def run(self, context: CommandContext) -> WebDriverAnswer | None:
        browser = context.browser
        enabling = (sent for start, sent in _ENABLES.items() if self.path.startswith(start))
        browser.client_sent(next(enabling, None) or self.body.encode()[:4096])
        if self.method == "POST" and self.path in _SIZES_WINDOW:
            browser.emulation.follow_window()
        path = "/file" if self.path == "/se/file" else self.path  # chromedriver's name for Selenium's upload.
        return await browser.webdriver.send(self.method, path, self.body)

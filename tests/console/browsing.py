"""What the tests in a real browser share."""


async def press(page, name):
    scope = page.locator("dialog[open]") if await page.locator("dialog[open]").count() else page
    await scope.get_by_role("button", name=name, exact=True).click()

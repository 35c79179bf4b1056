import asyncio
import os
import sys
from pathlib import Path

from crawl4ai import AsyncWebCrawler, BrowserConfig

url, folder = sys.argv[1:]
saved = Path(folder, "saved")


def is_saved():
    return any(each.stat().st_size for each in saved.iterdir())


async def work(page, **_):
    async with page.expect_popup() as popup:
        await page.click("#more")
    await (await popup.value).wait_for_load_state("networkidle")
    async with page.expect_response("**/upload?*"):
        await page.set_input_files("#file", f"{folder}/note.txt")
    await page.click("#report")
    async with asyncio.timeout(30):
        while not is_saved():  # noqa: ASYNC110
            await asyncio.sleep(0.1)
    return page


async def main():
    config = BrowserConfig(cdp_url=os.environ["CDP_URL"], accept_downloads=True, downloads_path=str(saved))
    async with AsyncWebCrawler(config=config) as crawler:
        crawler.crawler_strategy.set_hook("after_goto", work)
        result = await crawler.arun(url)
    assert result.success, result.error_message


asyncio.run(main())

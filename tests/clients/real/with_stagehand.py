"""Stagehand 4, whose extension dials the CDP address from inside the browser. Its model is scripted."""

import asyncio
import json
import os
import re
import sys
from pathlib import Path

from stagehand import LLMStructuredGenerateResult, Stagehand, local_browser
from websockets.asyncio.client import connect

url, folder = sys.argv[1:]
saved = Path(folder, "saved")


async def model(request):
    element = re.search(r"\[([\d-]+)\] button: More", request.model_dump_json())[1]
    action = {"elementId": element, "description": "More", "method": "click", "arguments": []}
    return LLMStructuredGenerateResult(
        role="assistant",
        content={"type": "text", "text": ""},
        output_format="json_schema",
        structured_content={"action": action, "twoStep": False},
    )


async def until(is_true):
    async with asyncio.timeout(30):
        while not await is_true():  # noqa: ASYNC110
            await asyncio.sleep(0.1)


async def main():
    # Stagehand takes a folder for downloads only if it starts the browser itself.
    async with connect(os.environ["CDP_URL"]) as cdp:
        wish = {"behavior": "allow", "downloadPath": str(saved)}
        await cdp.send(json.dumps({"id": 1, "method": "Browser.setDownloadBehavior", "params": wish}))
        assert "result" in json.loads(await cdp.recv())

        browser = await local_browser.connect(cdp_url=os.environ["CDP_URL"])
        stagehand = await Stagehand.create(browser=browser, model=model)
        page = (await browser.context.pages())[0]
        await page.goto(url)
        await page.locator("#file").set_input_files(f"{folder}/note.txt")
        await page.locator("#report").click()
        await until(lambda: asyncio.to_thread(lambda: (saved / "report.txt").exists()))
        assert (await stagehand.act("Click More.")).data.success

        async def has_popup():
            return "Popup" in [await each.title() for each in await browser.context.pages()]

        await until(has_popup)
        await stagehand.close()


asyncio.run(main())

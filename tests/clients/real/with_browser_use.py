"""browser-use's own agent, with a scripted model that knows only what the agent sends it."""

import asyncio
import os
import re
import sys

from browser_use import Agent, Browser
from browser_use.llm.views import ChatInvokeCompletion

url, folder = sys.argv[1:]


def index(page, name):
    return int(re.findall(rf"\[(\d+)\]<[^>]*id={name}\b", page)[-1])


MOVES = [
    lambda _: {"navigate": {"url": url}},
    lambda page: {"upload_file": {"index": index(page, "file"), "path": f"{folder}/note.txt"}},
    lambda page: {"click": {"index": index(page, "report")}},
    lambda page: {"click": {"index": index(page, "more")}},
    lambda _: {"done": {"text": "Done.", "success": True}},
]


class ScriptedModel:
    model = name = model_name = provider = "scripted"
    _verified_api_keys = True

    async def ainvoke(self, messages, output_format=None, **_):
        move = {"memory": "", "action": [MOVES.pop(0)(messages[-1].text)]}
        return ChatInvokeCompletion(completion=output_format.model_validate(move), usage=None)


async def main():
    browser = Browser(
        cdp_url=os.environ["CDP_URL"], downloads_path=f"{folder}/saved", enable_default_extensions=False
    )
    options = {"use_vision": False, "use_judge": False, "available_file_paths": [f"{folder}/note.txt"]}
    history = await Agent("Do the desk's work.", ScriptedModel(), browser=browser, **options).run(
        len(MOVES) + 1
    )
    assert history.is_successful() and not history.has_errors(), history.errors()


asyncio.run(main())

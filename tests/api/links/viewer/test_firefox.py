"""The view in Debian's Firefox, which Puppeteer drives."""

import asyncio
import shutil
import subprocess
from pathlib import Path

from tests.support.node import TSX
from tests.support.sessions import create

FORM = """<body style='height: 4000px'><p><input id=word><p><input id=month type=month>
<p><select id=place><option>Nepal<option>New Caledonia<option>New Zealand<option>Zambia</select>"""


async def test_a_person_types_copies_pastes_and_picks_in_firefox(http, site, connect):
    session = await create(http, tabyard={"kind": "shell"})
    await (await connect(session["websocketUrl"])).goto(site.add("/", FORM))
    links = [session["interactiveDebugUrl"], session["websocketUrl"]]
    command = [TSX[0], Path(__file__).with_name("firefox.js"), str(site.port), shutil.which("firefox-esr")]
    done = await asyncio.to_thread(
        subprocess.run, command, input=" ".join(links), capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr

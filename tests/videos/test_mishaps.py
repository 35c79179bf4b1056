import signal

import pytest

from tabyard.core.errors import TabyardError
from tabyard.core.settings import MB, Settings
from tabyard.store.blobs import Blobs
from tabyard.store.database import Database
from tabyard.store.keyring import Keyring
from tabyard.videos.service import Videos
from tests.support.sessions import act, create, problem, release
from tests.support.tools import ToolClient
from tests.support.videos import details, grows_by, probe, scenes
from tests.support.waiting import until

OPTIONS = {"dimensions": {"width": 400, "height": 300}, "tabyard": {"video": True, "kind": "shell"}}
NOISE = """<canvas width=400 height=300></canvas><script>
const canvas = document.querySelector("canvas").getContext("2d"), image = canvas.createImageData(400, 300);
setInterval(() => {
    for (let at = 0; at < image.data.length; at += 60000)
        crypto.getRandomValues(image.data.subarray(at, at + 60000));
    canvas.putImageData(image, 0, 0);
}, 100);
</script>"""


def install(ffmpeg, script='exec /usr/bin/ffmpeg "$@"'):
    draft = ffmpeg.with_suffix(".new")
    draft.write_text(f"#!/bin/sh\n{script}\n")
    draft.chmod(0o755)
    draft.replace(ffmpeg)


async def test_whatever_stops_a_video_is_told_and_what_came_before_it_plays(
    start_server, site, connect, tmp_path
):
    ffmpeg = tmp_path / "ffmpeg"
    server = start_server(ffmpeg=ffmpeg, max_video_mb=1)
    async with server.http() as http:

        async def showing(html):
            session = await create(http, **OPTIONS)
            await (await connect(session["websocketUrl"])).goto(site.add(f"/{session['id']}", html))
            return session

        async def cut(session):
            async def found():
                video = (await http.get(f"/v1/sessions/{session['id']}/video-details")).json()
                return video.get("truncated") and video

            return await until(found, "the video to be cut")

        missing = await http.post("/v1/sessions", json=OPTIONS)
        assert problem(missing) == (503, "not_served_here", "video")
        assert "ffmpeg is not installed" in missing.text
        assert problem(await http.post("/v1/browsers", json={"video": True})) == problem(missing)
        assert (await ToolClient(http).refusal(operation="open", url=site.url(), video=True))[2] == "video"
        install(ffmpeg, "echo \"Unknown encoder 'libx264'\" >&2; exit 1")
        assert "Unknown encoder" in (await http.post("/v1/sessions", json=OPTIONS)).text
        assert (await http.get("/v1/sessions")).json()["sessions"] == []

        install(ffmpeg)
        killed, noisy = await showing("<html style='background:red'>"), await showing(NOISE)
        full = await cut(noisy)
        assert "limit of 1 MB" in full["warnings"][0]
        assert not full["recording"]
        file = await http.get(f"/v1/sessions/{noisy['id']}/video")
        assert 0.8 * MB < len(file.content) <= MB
        assert file.headers["Tabyard-Video-Cut"] == full["warnings"][0]
        assert full["warnings"][0] in (await http.get(f"/v1/sessions/{noisy['id']}/hls")).text
        assert "limit of 1 MB" in (await http.get(f"/v1/sessions/{noisy['id']}/timeline")).text
        assert float((await probe(full["url"]))["duration"]) == full["durationMs"] / 1000
        await release(http, noisy)

        before = await grows_by(http, killed, 1)
        install(ffmpeg, "echo Out of memory >&2; exit 1")
        broken = await create(http, **OPTIONS)
        await act(http, broken, "hibernate")
        for route in ("video", "hls"):
            answer = await http.get(f"/v1/sessions/{broken['id']}/{route}")
            assert problem(answer)[:2] == (502, "video_failed")
            assert "Out of memory" in answer.text
        ffmpeg.unlink()
        assert (await act(http, broken, "resume"))["status"] == "live"

        server.stop(signal.SIGKILL)
        server.start()
        after = await details(http, killed)
        assert after["durationMs"] >= before["durationMs"]
        assert "the server stopped" in after["warnings"][0]
        assert (await scenes(after["url"]))[-1][0] == "red"

    settings = Settings(data_dir=server.data_dir, recording_retention_seconds=1)
    async with Database.open(settings.database) as database:
        keyring = await Keyring.open(database, settings)
        impatient = Videos(database, Blobs(settings, keyring), keyring, settings)

        async def is_swept():
            await impatient.sweep()
            return not any(server.data_dir.glob("blobs/videos/*"))

        await until(is_swept, "the videos to expire")
        with pytest.raises(TabyardError, match="expired"):
            await impatient.get(killed["id"])

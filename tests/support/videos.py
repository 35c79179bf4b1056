"""Reads videos as their viewers would: with ffmpeg, and in a browser's video element."""

import asyncio
import itertools
import json
from subprocess import PIPE

from tests.support.waiting import until

COLOURS = {(1, 0, 0): "red", (0, 1, 0): "lime", (0, 0, 1): "blue", (1, 1, 0): "yellow", (1, 1, 1): "white"}
SEEK = """async ([url, moments]) => {
    const video = document.body.appendChild(Object.assign(document.createElement("video"), {muted: true}));
    const next = (event) => new Promise((resolve, reject) => {
        video.addEventListener(event, resolve, {once: true});
        video.onerror = () => reject(new Error(video.error.message));
    });
    Object.assign(video, {crossOrigin: "anonymous", src: url});
    await next("loadeddata");
    const canvas = new OffscreenCanvas(1, 1).getContext("2d"), pixels = [];
    for (const moment of moments) {
        const painted = new Promise(function watch(resolve) {
            video.requestVideoFrameCallback((_, {mediaTime}) => {
                if (Math.abs(mediaTime - moment) <= 1) resolve();
                else watch(resolve);
            });
        });
        video.currentTime = moment;
        await Promise.all([next("seeked"), painted]);
        canvas.drawImage(video, video.videoWidth / 2, video.videoHeight / 2, 1, 1, 0, 0, 1, 1);
        pixels.push([...canvas.getImageData(0, 0, 1, 1).data.slice(0, 3)]);
    }
    video.currentTime = video.duration - 0.2;
    await Promise.all([video.play(), next("ended")]);
    return [video.duration, pixels];
}"""


def colour(pixel):
    is_pure = all(value < 12 or value > 243 for value in pixel)
    return COLOURS.get(tuple(round(value / 255) for value in pixel)) if is_pure else tuple(pixel)


async def run(*command):
    """Any complaint fails the test, since ffmpeg conceals damage and goes on."""
    process = await asyncio.create_subprocess_exec(*map(str, command), stdout=PIPE, stderr=PIPE, env={})
    output, complaints = await process.communicate()
    assert (process.returncode, complaints) == (0, b"")
    return output


async def probe(source):
    found = await run("/usr/bin/ffprobe", "-v", "error", "-show_streams", "-of", "json", source)
    [stream] = json.loads(found)["streams"]
    return stream


async def scenes(source):
    """Each colour that the middle of the picture has in turn, with its start and end in seconds."""
    one_pixel = ("-vf", "crop=2:2,fps=20,format=rgb24,crop=1:1", "-f", "rawvideo", "pipe:")
    pixels = await run(
        "/usr/bin/ffmpeg", "-nostdin", "-v", "error", "-threads", "1", "-i", source, *one_pixel
    )
    found, start = [], 0
    for name, same in itertools.groupby(colour(pixels[at : at + 3]) for at in range(0, len(pixels), 3)):
        found.append((name, start / 20, (start := start + len(list(same))) / 20))
    return found


async def play(page, url, moments):
    """The duration, and the colour at each moment."""
    duration, pixels = await asyncio.wait_for(page.evaluate(SEEK, [url, moments]), 45)
    return duration, [colour(pixel) for pixel in pixels]


async def details(http, session):
    answer = await http.get(f"/v1/sessions/{session['id']}/video-details")
    assert answer.is_success, answer.text
    return answer.json()


async def grows_by(http, session, milliseconds):
    goal = (await details(http, session))["durationMs"] + milliseconds

    async def reached():
        return (found := await details(http, session))["durationMs"] >= goal and found

    return await until(reached, "the video to grow")

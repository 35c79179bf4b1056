"""The live view, as a person's own browser paints it."""

import asyncio

from benchmarks.bench import Bench, Ratio, Timings

_TARGET_FPS = 20
_SECONDS = 3
_FLIPS = """<body bgcolor=white style="height:100vh;margin:0"
onmousedown="document.bgColor = document.bgColor == 'white' ? 'black' : 'white'">"""
_ANIMATED = (
    """<style>
div { float: left; width: 150px; height: 120px; margin: 4px; background: linear-gradient(teal, gold);
      animation: spin 3s linear infinite }
@keyframes spin { to { rotate: 1turn } } body { overflow: hidden }
</style>"""
    + "<div>The quick brown fox</div>" * 48
)
# Timed in the viewer, from its own mousedown to the first frame of the other colour.
_TIME_NEXT_CLICK = """() => {
  const screen = document.getElementById("screen"), copy = new OffscreenCanvas(1, 1).getContext("2d");
  const isLight = () => (copy.drawImage(screen, 0, 0, 1, 1), copy.getImageData(0, 0, 1, 1).data[0] > 127);
  const before = isLight(), timed = new AbortController();
  self.delay = new Promise((resolve) => screen.addEventListener("mousedown", (press) => {
    screen.addEventListener("painted", () => {
      if (isLight() !== before) resolve(performance.now() - press.timeStamp), timed.abort();
    }, timed);
  }, { once: true }));
}"""
_COUNT_FRAMES = """(seconds) => new Promise((resolve) => {
  let frames = 0;
  document.getElementById("screen").addEventListener("painted", () => frames++);
  setTimeout(() => resolve(frames / seconds), seconds * 1000);
})"""


async def live_view(bench: Bench) -> list[Ratio | str]:
    delays = Timings()
    async with (
        bench.session(dimensions={"width": 1280, "height": 800}) as session,
        await bench.playwright.chromium.connect_over_cdp(session["websocketUrl"]) as remote,
        await bench.launch() as own,
    ):
        page = remote.contexts[0].pages[0]
        await page.goto(bench.site.add("/flips", _FLIPS, "127.0.0.1"))
        viewer = await own.new_page(viewport={"width": 1280, "height": 900})
        await viewer.goto(session["interactiveDebugUrl"])
        await viewer.locator("#screen").hover()
        for _ in range(bench.rounds):
            await bench.quiet()
            await viewer.evaluate(_TIME_NEXT_CLICK)
            await viewer.mouse.down()
            delays.seconds.append(await asyncio.wait_for(viewer.evaluate("delay"), 10) / 1000)
            await viewer.mouse.up()
        await page.goto(bench.site.add("/animated", _ANIMATED, "127.0.0.1"))
        rate = await viewer.evaluate(_COUNT_FRAMES, _SECONDS)
    missed = "" if rate >= _TARGET_FPS else ", missed"
    return [
        f"Live view, from a click to its frame painted: {delays} ms (median / p95).",
        f"Live view of an animated 1280x800 page: {rate:.0f} frames a second (target {_TARGET_FPS}{missed}).",
    ]

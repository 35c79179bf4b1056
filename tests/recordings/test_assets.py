import json
import re
import struct
import zlib
from importlib import resources

from playwright.async_api import expect

from tests.support.recordings import events_of, own_key_id, record, recordings_of
from tests.support.sessions import act, release
from tests.support.site import Reply
from tests.support.waiting import until

FONT = (resources.files("tabyard.console") / "static/vendor/inter-latin-wght-normal.woff2").read_bytes()
GREEN = (0, 128, 0)
SVG = "<svg xmlns='http://www.w3.org/2000/svg' width='40' height='40' onload='top.ran = true'>{}</svg>"
SQUARE = "<rect id='square' width='40' height='40' fill='green'/><script>top.ran = true</script>"
# Each of these draws one green square.
KINDS = {
    "img": "<img src=/own/img.png>",
    "redirected": "<img src=/moved.png>",
    "srcset": "<img src=/own/never.png srcset='/own/one,1.png 1x, /own/never2.png 2x'>",
    "picture": "<picture><source media='(min-width: 1px)' srcset=/own/source.png><img src=/no.png></picture>",
    "lazy": "<img loading=lazy src=/own/lazy.png>",
    "background": "<div style='background: url(own/background.png)'></div>",
    "set by script": "<div id=scripted></div>",
    "inserted rule": "<div class=inserted></div>",
    "svg": "<img src=/square.svg>",
    "object": "<object data=/object.svg></object>",
    "svg image": "<svg><image href=/own/inside.png width=40 height=40 /></svg>",
    "sprite": "<svg><use href='/sprite.svg#square' /></svg>",
    "poster": "<video poster=own/poster.png></video>",
    "blob": "<img id=blob>",
    "blob background": "<div id=blobbed></div>",
    "far sheet": "<div class=far></div>",
    "far import": "<div class=imported></div>",
    "print import": "<div class=printed style='background-color: green'></div>",
    "disabled sheets": "<div class=printed style='background-color: green'></div>",
    "shorthand with var": "<div class=shorthand></div>",
    "sheet in a shadow": """<div><template shadowrootmode=open><link rel=stylesheet href=/shadow.css>
        <p></p></template></div>""",
    "frame": "<iframe src=//b.test:PORT/frame></iframe>",
    "canvas in a frame": "<iframe src=//b.test:PORT/drawing></iframe>",
    "2d": "<canvas id=flat width=40 height=40></canvas>",
    "webgl": "<canvas id=deep width=40 height=40></canvas>",
    "offscreen": "<canvas id=away width=40 height=40></canvas>",
    "webgl redrawn": "<canvas id=later width=40 height=40></canvas>",
}
PAGE = """<!doctype html><link rel=stylesheet href=//b.test:PORT/far/sheet.css>
<style>@import "/print.css" print;
body { margin: 0; display: flex; flex-wrap: wrap }
body > :not(script, p), picture > img { width: 40px; height: 40px; border: 0 }
</style><style>.shorthand { --colour: green; background: var(--colour); background-size: cover }
</style><link rel=stylesheet href=/off.css id=off><style id=unused>.printed { opacity: 0 }</style>
KINDS<p>Written</p><p id=added style="font-family: Added">Written</p>
<img class=rr-block src=/own/private.png>
<script>
const clear = (canvas, ...colour) => {
  const gl = canvas.getContext("webgl");
  gl.clearColor(...colour, 1);
  gl.clear(gl.COLOR_BUFFER_BIT);
};
unused.disabled = true;
clear(deep, 0, 0.5, 0);
clear(later, 1, 0, 0);
Object.assign(flat.getContext("2d"), {fillStyle: "green"}).fillRect(0, 0, 40, 40);
async function change() {
  const made = async () => URL.createObjectURL(await (await fetch("/own/fetched.png")).blob());
  blob.src = await made();
  blobbed.setAttribute("style", `background: url(${await made()})`);
  scripted.style.backgroundImage = "url(own/scripted.png)";
  document.querySelector("style").sheet.insertRule(".inserted { background: url(own/inserted.png) }", 1);
  document.fonts.add(await new FontFace("Added", "url(far/added.woff2)").load());
  clear(later, 0, 0.5, 0);
  clear(away.transferControlToOffscreen(), 0, 0.5, 0);
  off.disabled = true;
}
</script>"""
SQUARES = """async ([picture, count]) => {
    const image = await createImageBitmap(new Blob([new Uint8Array(picture)]));
    const context = new OffscreenCanvas(image.width, image.height).getContext("2d");
    context.drawImage(image, 0, 0);
    const scale = image.width / 1280;
    const colour = (_, n) => [...context.getImageData((n * 40 + 20) * scale, 20 * scale, 1, 1).data];
    return Array.from({length: count}, colour);
}"""


def png(colour=GREEN):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 1, 1, 8, 2, 0, 0, 0))
    return (
        b"\x89PNG\r\n\x1a\n"
        + header
        + chunk(b"IDAT", zlib.compress(bytes([0, *colour])))
        + chunk(b"IEND", b"")
    )


def build(site):
    def serve(path, body, kind, **headers):
        headers |= {"Content-Type": kind, "Cache-Control": "no-store", "Access-Control-Allow-Origin": "*"}
        reply = Reply(body, headers=headers)
        locked = path.startswith("/own/")
        site.add(path, lambda asked: Reply("", 403) if locked and not asked.headers["Cookie"] else reply)

    own = "img target one,1 source lazy background scripted inserted inside poster fetched shadow"
    for path in (
        *(f"/own/{name}.png" for name in own.split()),
        "/far/a.png",
        "/far/deep/b.png",
        "/framed.png",
    ):
        serve(path, png(), "image/png")
    serve("/own/private.png", png((1, 2, 3)), "image/png")
    site.add("/moved.png", Reply(status=302, headers={"Location": "/own/target.png"}))
    for name in ("square", "sprite", "object"):
        serve(f"/{name}.svg", SVG.format(SQUARE), "image/svg+xml")
    serve("/far/sheet.css", '@import "deep/more.css"; .far { background: url(a.png) }', "text/css")
    font = "@font-face { font-family: Far; src: url(../font.woff2) } p { font-family: Far }"
    serve("/far/deep/more.css", ".imported { background: url('b.png') }" + font, "text/css")
    for name in ("print", "off"):
        serve(f"/{name}.css", ".printed { background: red !important }", "text/css")
    serve("/shadow.css", "p { margin: 0; height: 40px; background: url(own/shadow.png) }", "text/css")
    for name in ("font", "added"):
        serve(f"/far/{name}.woff2", FONT, "font/woff2")
    site.add("/frame", "<body style='margin: 0; overflow: hidden'><img src=framed.png width=40>")
    site.add(
        "/drawing",
        """<body style='margin: 0; overflow: hidden'><canvas id=c></canvas><script>
        Object.assign(c.getContext("2d"), {fillStyle: "green"}).fillRect(0, 0, 40, 40)</script>""",
    )
    page = PAGE.replace("KINDS", "".join(KINDS.values())).replace("PORT", str(site.port))
    return site.add("/gallery", Reply(page, headers={"Set-Cookie": "signed=in"}))


async def not_green(window, picture):
    squares = await window.evaluate(SQUARES, [list(picture), len(KINDS)])
    return [
        kind
        for kind, square in zip(KINDS, squares, strict=True)
        if any(abs(seen - wanted) > 12 for seen, wanted in zip(square, GREEN, strict=False))
    ]


async def test_every_kind_of_picture_replays_and_is_kept_once(server, http, site, connect, viewer):
    window = await viewer.new_page(device_scale_factor=2, viewport={"width": 640, "height": 480})
    session = await record(http, dimensions={"width": 1280, "height": 720})
    page = await connect(session["websocketUrl"])
    await page.goto(build(site))
    await page.click("p#added")
    await page.evaluate("change()")

    async def all_green(shown):
        nonlocal missing
        missing = await not_green(window, await shown.screenshot())
        return not missing

    async def becomes_green(shown):
        try:
            await until(lambda: all_green(shown))
        finally:
            assert missing == []

    missing = None
    await becomes_green(page)
    assert (
        await page.evaluate("deep.getContext('webgl').getContextAttributes().preserveDrawingBuffer") is False
    )
    widths = "[...document.querySelectorAll('body > p')].map((p) => Math.round(p.offsetWidth))"
    await page.evaluate("document.fonts.ready.then(() => {})")
    live_widths = await page.evaluate(widths)
    await act(http, session, "hibernate")
    paths = [asked.path for asked in site.requests if asked.path != "/own/fetched.png"]
    assert sorted(paths) == sorted(set(paths))
    ended = (await events_of(http, session))[-1]["timestamp"]
    resumed = await connect(session["websocketUrl"])
    await resumed.wait_for_url("**/gallery")
    await release(http, session)

    site.requests.clear()
    async with recordings_of(server) as recordings:
        path = recordings.replay_path(await own_key_id(http), session["id"])
    await window.goto(f"{server.url}{path}#t={ended}")
    frame = window.locator(".replayer-wrapper > iframe")
    await expect(frame.content_frame.locator("#blob")).to_have_attribute("src", re.compile("blob:"))
    await becomes_green(frame)
    inner = await (await frame.element_handle()).content_frame()

    async def fonts_shown():
        return await inner.evaluate(widths) == live_widths

    await until(fonts_shown, "the fonts")
    assert site.requests == []
    assert await window.evaluate("window.ran") is None

    kept = await http.get(f"{path}/assets")
    assert (kept.headers["Content-Type"], kept.headers["X-Content-Type-Options"]) == (
        "application/json",
        "nosniff",
    )
    assert sorted(line["kind"] for line in kept.json() if "kind" in line) == [
        *["css"] * 4,
        "font",
        "image",
        "svg",
    ]
    assert "private" not in json.dumps(kept.json())
    await window.close()

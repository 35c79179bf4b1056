"""Chrome's GPU and network services, inside its main process and apart from it."""

import psutil

from tabyard.core.spec import Kind
from tests.support.chromes import (
    evaluate,
    launched,
    open_launcher,
    started_with,
    still_running,
    visit,
)
from tests.support.waiting import until

# Fills 128 MB of textures, draws the last over several frames, and makes more contexts than Chrome keeps.
HEAVY_WEBGL = """(async () => {
  const gl = document.body.appendChild(document.createElement('canvas')).getContext('webgl2');
  const program = gl.createProgram();
  for (const [type, body] of [
    [gl.VERTEX_SHADER, 'void main() { gl_Position = vec4(gl_VertexID & 1, gl_VertexID >> 1, 0, 0) * 4. '
      + '+ vec4(-1, -1, 0, 1); }'],
    [gl.FRAGMENT_SHADER, 'uniform sampler2D t; out lowp vec4 c; void main() { c = texture(t, vec2(.5)); }'],
  ]) {
    const shader = gl.createShader(type);
    gl.shaderSource(shader, '#version 300 es\\n' + body);
    gl.compileShader(shader);
    gl.attachShader(program, shader);
  }
  gl.linkProgram(program);
  gl.useProgram(program);
  const pixel = new Uint8Array(4);
  for (let shade = 1; shade <= 8; shade++) {
    gl.bindTexture(gl.TEXTURE_2D, gl.createTexture());
    const texels = new Uint8Array(2 ** 24).fill(shade);
    gl.texImage2D(gl.TEXTURE_2D, 0, gl.RGBA, 2048, 2048, 0, gl.RGBA, gl.UNSIGNED_BYTE, texels);
    gl.generateMipmap(gl.TEXTURE_2D);
    await new Promise(requestAnimationFrame);
    gl.drawArrays(gl.TRIANGLES, 0, 3);
    gl.readPixels(0, 0, 1, 1, gl.RGBA, gl.UNSIGNED_BYTE, pixel);
  }
  for (let made = 0; made < 20; made++) new OffscreenCanvas(64, 64).getContext('webgl').finish();
  return [...pixel];
})()"""


def services_of(chrome):
    marks = ("--type=gpu-process", "--utility-sub-type=network")
    return started_with(chrome, *marks)


async def test_inside_the_browser_they_draw_heavy_webgl_and_a_crash_ends_it(tmp_path, site):
    async with open_launcher(tmp_path) as launcher, launched(launcher) as chrome:
        assert await visit(chrome, site.url()) == "Home"
        assert await evaluate(chrome, HEAVY_WEBGL) == [8, 8, 8, 8]
        assert not services_of(chrome)
        assert psutil.Process(chrome.processes.pid).environ()["VK_ICD_FILENAMES"]
        chrome.cdp.browser.post("Browser.crashGpuProcess")
        assert "ended by signal" in await chrome.ended()


async def test_apart_from_it_they_are_started_again(tmp_path, site):
    async with (
        open_launcher(tmp_path, in_process_services=False) as launcher,
        launched(launcher, Kind.SHELL) as chrome,
    ):
        assert await visit(chrome, site.url()) == "Home"
        services = services_of(chrome)
        assert len(services) == 2
        for service in services:
            service.kill()
        await until(lambda: not still_running(services), "the services to end")

        async def loads():
            return await visit(chrome, site.url(host="other.test")) == "Home"

        await until(loads, "the network service to return")

// A person works in the live view in Firefox. It fails at the first step that does not have its effect.
import { text } from "node:stream/consumers";
import puppeteer from "puppeteer-core";

const [proxyPort, program] = process.argv.slice(2);
const [link, cdpUrl] = (await text(process.stdin)).split(" ");
// Whatever Firefox would ask of another host goes to the test's own server, and no name is looked up.
const extraPrefsFirefox = {
  "network.proxy.type": 1,
  "network.proxy.http": "127.0.0.1",
  "network.proxy.http_port": Number(proxyPort),
  "network.proxy.ssl": "127.0.0.1",
  "network.proxy.ssl_port": Number(proxyPort),
  "network.proxy.allow_bypass": false,
  "network.proxy.failover_direct": false,
  "network.dns.disabled": true,
  "network.trr.mode": 5,
  "network.connectivity-service.enabled": false,
  "dom.ipc.processPrelaunch.enabled": false,
};
const firefox = await puppeteer.launch({ browser: "firefox", executablePath: program, extraPrefsFirefox, timeout: 120_000 });
const chrome = await puppeteer.connect({ browserWSEndpoint: cdpUrl, defaultViewport: null });
try {
  const [[view], [page]] = [await firefox.pages(), await chrome.pages()];
  const patience = { timeout: 45_000, polling: 100 };
  view.on("pageerror", (error) => {
    throw error;
  });
  const shows = (selector) => view.waitForSelector(`${selector}:not([hidden], [hidden] *)`, patience);
  const holds = (id, value) => page.waitForFunction((id, value) => document.getElementById(id).value === value, patience, id, value);

  async function click(id) {
    const [x, y] = await page.$eval(`#${id}`, (field) => {
      const { right, top, height } = field.getBoundingClientRect();
      return [(right - 12) / innerWidth, (top + height / 2) / innerHeight];
    });
    const screen = await view.$eval("#screen", (screen) => screen.getBoundingClientRect().toJSON());
    await view.mouse.click(Math.round(screen.x + x * screen.width), Math.round(screen.y + y * screen.height));
  }

  async function withControl(...keys) {
    await view.keyboard.down("Control");
    for (const key of keys) await view.keyboard.press(key);
    await view.keyboard.up("Control");
  }

  await view.goto(link);
  await shows("#screen");
  await view.evaluate(() => void (performance.now = () => 0)); // However slowly they come, letters are one word.
  await click("word");
  await view.keyboard.type("Ada é");
  await holds("word", "Ada é");

  await withControl("a", "x");
  await view.waitForFunction(() => document.getElementById("toast-text").textContent, patience);
  // On a busy machine, Firefox no longer puts the copy down to the key, and the view offers a button.
  await (await view.$("#toast-button:not([hidden])"))?.click();
  await view.waitForFunction(() => document.getElementById("toast-text").textContent.startsWith("Copied"), patience);
  await view.click("#address");
  await withControl("a", "v");
  await view.waitForFunction(() => document.getElementById("address").value === "Ada é", patience);
  await view.keyboard.type("!");
  await withControl("a", "c");
  await click("word");
  await withControl("v");
  await holds("word", "Ada é!");

  await click("place");
  await shows("#menu");
  await view.keyboard.type("new z\n");
  await holds("place", "New Zealand");

  await click("month"); // Firefox has no picker for a month, and takes its text.
  await shows("#question");
  await view.keyboard.type("2031-04\n");
  await holds("month", "2031-04");

  await view.waitForSelector("#veil[hidden]", patience);
  await view.mouse.move(400, 400);
  await view.mouse.wheel({ deltaY: 300 });
  await page.waitForFunction(() => scrollY > 0, patience);
} finally {
  await Promise.all([firefox.close(), chrome.disconnect()]);
}

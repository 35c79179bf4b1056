import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import { chromium } from "playwright-core";
import puppeteer from "puppeteer-core";
import { toFile } from "steel-sdk";
import { newSession, site, steel, until } from "./support.ts";

async function connect(t, browserWSEndpoint) {
  const browser = await puppeteer.connect({ browserWSEndpoint, defaultViewport: null });
  t.after(() => browser.disconnect());
  return { browser, page: (await browser.pages())[0] };
}

test("closing the browser disconnects only the client that asked", async (t) => {
  const session = await newSession(t);
  const [closer, other] = [await connect(t, session.websocketUrl), await connect(t, session.websocketUrl)];
  await closer.page.goto(site);
  await closer.page.evaluate("window.unsaved = 'draft'");

  await closer.browser.close();

  assert.equal(closer.browser.connected, false);
  assert.equal(await other.page.title(), "Home");
  const { STEEL_CONNECT_URL, STEEL_API_KEY } = process.env;
  const again = await connect(t, `${STEEL_CONNECT_URL}?sessionId=${session.id}&apiKey=${STEEL_API_KEY}`);
  assert.equal(await again.page.evaluate("window.unsaved"), "draft");
});

test("uploadFile takes an uploaded file's reported path", async (t) => {
  const session = await newSession(t);
  const file = await toFile(Buffer.from("my career"), "cv.txt");
  const { path } = await steel.sessions.files.upload(session.id, { file });
  const { page } = await connect(t, session.websocketUrl);
  await page.goto(`${site}/form`);

  await (await page.$("input")).uploadFile(path);

  assert.equal(await page.evaluate("document.querySelector('input').files[0].text()"), "my career");
});

test("a download joins the session's files", async (t) => {
  const session = await newSession(t);
  const { page } = await connect(t, session.websocketUrl);
  await page.goto(`${site}/form`);

  await page.click("a");

  const file = await until(async () => (await steel.sessions.files.list(session.id)).data[0]);
  assert.equal(file.path, "/files/report.csv");
  assert.equal(await (await steel.sessions.files.download(session.id, file.path)).text(), "a,b");
});

test("Playwright and Puppeteer both drive a popup, which has the session's size", async (t) => {
  const session = await newSession(t, { dimensions: { width: 900, height: 700 } });
  const { browser, page } = await connect(t, session.websocketUrl);
  const playwright = await chromium.connectOverCDP(session.websocketUrl);
  t.after(() => playwright.close());
  await page.goto(`${site}/form`);

  const [[popup]] = await Promise.all([once(playwright.contexts()[0], "page"), page.click("button")]);
  await popup.fill("textarea", "from Playwright");

  const same = await (await browser.waitForTarget((target) => target.url().endsWith("/editor"))).page();
  const seen = await same.evaluate("[document.querySelector('textarea').value, innerWidth, innerHeight]");
  assert.deepEqual(seen, ["from Playwright", 900, 700]);
});

test("the headless shell shows no page of the server's while it reads the context", async (t) => {
  const session = await newSession(t, { tabyard: { kind: "shell" } });
  const { browser, page } = await connect(t, session.websocketUrl);
  await page.goto(site);
  await page.evaluate("localStorage.who = 'ann'");
  const heard = [];
  browser.on("targetcreated", (target) => target.type() == "page" && heard.push(target.url()));

  const context = await steel.sessions.context(session.id);

  assert.deepEqual(Object.values(context.localStorage), [{ who: "ann" }]);
  assert.deepEqual([heard, await browser.pages()], [[], [page]]);
});

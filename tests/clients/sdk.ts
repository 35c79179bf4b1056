import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { test } from "node:test";
import { chromium } from "playwright-core";
import Steel, { toFile } from "steel-sdk";
import { newSession, site, steel, until } from "./support.ts";

async function open(t, session, path) {
  const browser = await chromium.connectOverCDP(session.websocketUrl);
  t.after(() => browser.close());
  const page = browser.contexts()[0].pages()[0];
  await page.goto(site + path);
  return page;
}

const pngSize = (png) => [png.readUInt32BE(16), png.readUInt32BE(20)];

test("sessions are created, listed across pages and released", async (t) => {
  const sessionId = randomUUID();
  const first = await steel.sessions.create({ sessionId, timeout: 120_000 });
  assert.deepEqual([first.id, first.status, first.timeout], [sessionId, "live", 120_000]);
  const second = await newSession(t);

  const listed = [];
  for await (const session of steel.sessions.list({ status: "live", limit: 1 })) listed.push(session.id);
  assert.deepEqual(listed, [second.id, first.id]);

  assert.equal((await steel.sessions.release(first.id)).success, true);
  const ended = await steel.sessions.retrieve(first.id);
  assert.deepEqual([ended.status, ended.releaseReason], ["released", "user_requested"]);
});

test("one session's context starts another", async (t) => {
  const first = await newSession(t);
  await (await open(t, first, "/")).evaluate("document.cookie = 'login=ada'; localStorage.theme = 'dark'");

  const second = await newSession(t, { sessionContext: await steel.sessions.context(first.id) });
  const page = await open(t, second, "/");
  assert.deepEqual(await page.evaluate("[document.cookie, localStorage.theme]"), ["login=ada", "dark"]);
});

test("files", async (t) => {
  const { id } = await newSession(t);
  const files = steel.sessions.files;
  const read = async (path) => (await files.download(id, path)).text();
  const upload = async (path) => files.upload(id, { file: await toFile(Buffer.from(path), "file"), path });

  await t.test("a reported path works as it is", async () => {
    const { path } = await upload("my notes/résumé.txt");
    assert.equal(await read(path), "my notes/résumé.txt");
    await files.delete(id, path);
    await assert.rejects(read(path), Steel.NotFoundError);
  });

  await t.test("a path that the SDK would cut short works once encoded", async () => {
    const { path } = await upload("100% #1?.txt");
    assert.equal(await read(encodeURIComponent(path)), "100% #1?.txt");
  });

  await t.test("text in the file field is a URL or a project's file", async () => {
    const kept = await steel.files.upload({ file: await toFile(Buffer.from("kept"), "kept.txt") });
    t.after(() => steel.files.delete(kept.path));
    assert.equal(await read((await files.upload(id, { file: kept.path })).path), "kept");
    assert.equal(await read((await files.upload(id, { file: `${site}/report.csv` })).path), "a,b");
  });

  await t.test("all are zipped, and deleted, at once", async () => {
    const archive = Buffer.from(await (await files.downloadArchive(id)).arrayBuffer());
    assert.ok(archive.includes("kept.txt") && archive.includes("report.csv"));
    await files.deleteAll(id);
    assert.deepEqual((await files.list(id)).data, []);
  });
});

test("computer actions click, type and take a screenshot", async (t) => {
  const session = await newSession(t, { dimensions: { width: 900, height: 700 } });
  const page = await open(t, session, "/editor");
  await steel.sessions.computer(session.id, { action: "click_mouse", button: "left", coordinates: [50, 50] });
  await steel.sessions.computer(session.id, { action: "type_text", text: "héllo" });
  await until(async () => (await page.inputValue("textarea")) === "héllo");

  const shot = await steel.sessions.computer(session.id, { action: "take_screenshot" });
  assert.deepEqual(pngSize(Buffer.from(shot.base64_image, "base64")), [900, 700]);
});

test("scrape reads a page", async () => {
  const scraped = await steel.scrape({ url: site, format: ["markdown"] });
  assert.match(scraped.content.markdown, /# Home/);
  assert.deepEqual([scraped.metadata.title, scraped.metadata.statusCode], ["Home", 200]);
});

test("a screenshot's link needs no key", async () => {
  const answer = await fetch((await steel.screenshot({ url: site })).url);
  assert.equal(Buffer.from(await answer.arrayBuffer()).toString("latin1", 1, 4), "PNG");
});

test("refusals arrive as the SDK's own errors", async () => {
  await assert.rejects(steel.sessions.retrieve(randomUUID()), Steel.NotFoundError);
  await assert.rejects(new Steel({ steelAPIKey: "tby_wrong" }).sessions.list(), Steel.AuthenticationError);
  await assert.rejects(steel.sessions.create({ solveCaptcha: true }), { status: 400, message: /solveCaptcha/ });
});

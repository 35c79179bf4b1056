import assert from "node:assert/strict";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { test, type TestContext } from "node:test";
import { Tabyard } from "../../clients/typescript/src/index.js";

const site = process.argv[2];
const client = new Tabyard();

async function all<T>(items: AsyncIterable<T>) {
  const found = [];
  for await (const item of items) found.push(item);
  return found;
}

/** A client of a server that gives these replies in turn, each in two pieces. */
async function scripted(t: TestContext, ...replies: [number, Record<string, string>, string][]) {
  const server = createServer((_, response) => {
    const [status, headers, body] = replies.shift()!;
    response.writeHead(status, headers).write(body.slice(0, 20), () => response.end(body.slice(20)));
  });
  await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
  t.after(() => server.close().closeAllConnections());
  return new Tabyard({ baseUrl: `http://127.0.0.1:${(server.address() as AddressInfo).port}` });
}

test("a project is made, renamed and erased", async () => {
  const { projects } = new Tabyard({ apiKey: process.argv[3] });
  const { id, name } = await projects.create(`typescript-${process.pid}`);
  await projects.rename(name, `${name}-old`);
  assert.deepEqual(await projects.erase(id, { release: true }), { id, name: `${name}-old`, complete: true });
});

test("a browser sleeps, wakes, types a stored password and stops", async () => {
  const credential = await client.credentials.create({ origin: site, value: { password: "first-secret" } });
  await client.credentials.update(credential.id, { label: "Shop", value: { password: "next-secret" } });
  assert.deepEqual((await client.credentials.list({ origin: site })).map((each) => each.label), ["Shop"]);
  const metadata = { team: "a&b" };
  const browser = await client.browsers.create({ kind: "shell", metadata, credential_ids: [credential.id] });
  const other = await client.browsers.create({ kind: "shell", metadata });
  const listed = await all(client.browsers.list({ metadata, pageSize: 1 }));
  assert.deepEqual(listed.map((each) => each.id), [other.id, browser.id]);
  await client.browsers.stop(other.id);
  assert.equal((await client.browsers.erase(other.id)).complete, true);
  assert.equal((await browser.sleep()).state, "asleep");
  assert.equal((await browser.ready()).state, "awake");

  const acted = await client.tools.browserSession({
    operation: "act",
    session_id: browser.id,
    actions: [
      { type: "navigate", url: `${site}/login` },
      { type: "type", selector: "input", text: client.credentials.placeholder(credential.id) },
      { type: "click", selector: "button" },
    ],
  });

  assert.equal(acted.data.success, true);
  const following = all(client.timelines.events(browser.id, { kind: ["tool", "session"], follow: true }));
  await browser.stop();
  const followed = (await following).map((each) => each.tool?.operation ?? each.type);
  assert.deepEqual(followed, ["awake", "asleep", "awake", "act", "ended"]);
  assert.match(await client.timelines.export(browser.id, "markdown"), /^# /);
  await assert.rejects(browser.ready(), { code: "session_ended" });
  await client.credentials.delete(credential.id);
  await assert.rejects(client.credentials.get(credential.id), { status: 404 });
});

test("a profile is changed at its current revision unless one is named", async () => {
  const { id, revision } = await client.profiles.create({ name: "Shop", site });
  const cookies = [{ name: "sid", value: "1", domain: "a.test", path: "/" }];
  assert.equal((await client.profiles.importState(id, { state: { cookies } })).cookie_count, 1);
  await assert.rejects(client.profiles.importState(id, { revision, state: {} }), { status: 409 });
  await assert.rejects(client.profiles.delete(id), { status: 403 }); // `tabyard exec` lends no admin scope.
  assert.equal((await client.profiles.list()).find((each) => each.id === id)?.cookie_count, 1);
});

test("a refusal names its code and field", async () => {
  // @ts-expect-error
  await assert.rejects(client.browsers.create({ colour: "red" }), { code: "unknown_field", param: "colour" });
  await assert.rejects(client.tools.browserSession({ operation: "snapshot" }), { param: "session_id" });
  await assert.rejects(client.runs.get(".."), /not an ID/);
  assert.throws(() => new Tabyard({ apiKey: "tby_se\ncret" }), /Copy it again/);
});

test("only a passing refusal is repeated", async (t) => {
  const busy = '{"code": "busy", "message": "Later."}';
  const flaky = await scripted(t, [503, { "x-should-retry": "true" }, busy], [200, {}, '{"id": "p"}'], [503, {}, busy]);
  assert.deepEqual(await flaky.request("POST", "/"), { id: "p" });
  await assert.rejects(flaky.request("POST", "/"), { message: "Later." });
});

test("a tool call that got no answer is sent again only with a key", async (t) => {
  const keys: unknown[] = [];
  const unknown = '{"error": {"code": "OUTCOME_UNKNOWN", "message": "Look."}}';
  const server = createServer((request, response) => {
    const number = keys.push(request.headers["idempotency-key"]);
    if (number <= 2) request.socket.destroy();
    else response.writeHead(number === 3 ? 200 : 424).end(number === 3 ? '{"data": 1}' : unknown);
  });
  await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
  t.after(() => server.close());
  const { tools } = new Tabyard({ baseUrl: `http://127.0.0.1:${(server.address() as AddressInfo).port}` });

  await assert.rejects(tools.scrape({ url: "x" }), /No answer/);
  assert.deepEqual(await tools.scrape({ url: "x" }, { idempotencyKey: "k" }), { data: 1 });
  await assert.rejects(tools.scrape({ url: "x" }, { idempotencyKey: "l" }), { code: "OUTCOME_UNKNOWN" });
  assert.deepEqual(keys, [undefined, "k", "k", "l"]);
});

test("a broken stream is opened again, and nothing is told twice", async (t) => {
  const event = (kind: string, data: object) => `: beat\n\nevent: ${kind}\ndata: ${JSON.stringify(data)}\n\n`;
  const early = event("step", { number: 1 }) + event("run", { status: "waiting", handoff: { url: "link" } });
  const late = event("step", { number: 2 }) + event("run", { status: "completed", handoff: null });
  const flaky = await scripted(t, [200, {}, early], [502, {}, "Bad gateway"], [200, {}, early + late]);
  const told: object[] = [];
  const run = await flaky.runs.wait("r", { onStep: (step) => told.push(step), onHandoff: (link) => told.push(link) });
  assert.equal(run.status, "completed");
  assert.deepEqual(told, [{ number: 1 }, { url: "link" }, { number: 2 }]);
});

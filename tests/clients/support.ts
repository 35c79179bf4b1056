import { setTimeout } from "node:timers/promises";
import Steel from "steel-sdk";

export const steel = new Steel();
export const site = process.argv[2];

export async function newSession(test, options = {}) {
  const session = await steel.sessions.create(options);
  test.after(() => steel.sessions.release(session.id));
  return session;
}

export async function until(condition) {
  for (const deadline = Date.now() + 45_000; Date.now() < deadline; await setTimeout(30)) {
    const value = await condition();
    if (value) return value;
  }
  throw new Error(`Gave up waiting for ${condition}`);
}

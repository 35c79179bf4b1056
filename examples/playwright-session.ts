// Prints a page's title. Run: tabyard exec -- npx tsx examples/playwright-session.ts URL
import { chromium } from "playwright-core";
import Steel from "steel-sdk";

const steel = new Steel(); // Reads STEEL_BASE_URL and STEEL_API_KEY.
const session = await steel.sessions.create();
try {
  const browser = await chromium.connectOverCDP(session.websocketUrl);
  const page = browser.contexts()[0].pages()[0];
  await page.goto(process.argv[2] ?? "https://example.com");
  console.log(await page.title());
  await browser.close();
} finally {
  await steel.sessions.release(session.id);
}

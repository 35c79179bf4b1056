// Prints a page's title. Run: tabyard exec -- npx tsx examples/puppeteer-session.ts URL
import puppeteer from "puppeteer-core";
import Steel from "steel-sdk";

const steel = new Steel(); // Reads STEEL_BASE_URL and STEEL_API_KEY.
const session = await steel.sessions.create();
try {
  // Without `defaultViewport: null`, Puppeteer replaces the session's dimensions with 800 by 600.
  const browser = await puppeteer.connect({ browserWSEndpoint: session.websocketUrl, defaultViewport: null });
  const [page] = await browser.pages();
  await page.goto(process.argv[2] ?? "https://example.com");
  console.log(await page.title());
  await browser.disconnect();
} finally {
  await steel.sessions.release(session.id);
}

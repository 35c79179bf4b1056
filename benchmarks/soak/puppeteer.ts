// Takes a CDP address and a URL on each line of its input, and answers with the page's title.
import { createInterface } from "node:readline";
import puppeteer from "puppeteer-core";

for await (const line of createInterface({ input: process.stdin })) {
  const [browserWSEndpoint, url] = line.split(" ");
  const browser = await puppeteer.connect({ browserWSEndpoint, defaultViewport: null });
  const [page] = await browser.pages();
  await page.goto(url);
  console.log(await page.title());
  await browser.disconnect();
}

// A Puppeteer script as it is written for a local Chrome, but for its first line.
import assert from "node:assert/strict";
import puppeteer from "puppeteer-core";

async function main([url, folder]) {
  const browser = await puppeteer.connect({ browserWSEndpoint: process.env.CDP_URL });
  const page = await browser.newPage();
  await page.goto(url);
  await (await page.$("#one")).uploadFile(`${folder}/note.txt`);
  assert.equal(await page.evaluate("one.files[0].text()"), "tide");

  const cdp = await page.createCDPSession();
  await cdp.send("Page.setDownloadBehavior", { behavior: "allow", downloadPath: folder });
  for (let times = 0; times < 2; times++) {
    const saved = new Promise((resolve) => cdp.on("Page.downloadProgress", ({ state }) => state === "completed" && resolve(null)));
    await cdp.send("Page.enable");
    await page.click("a");
    await saved;
  }
  await browser.close();
  console.log(process.env.TABYARD_SESSION_ID);
}

main(process.argv.slice(2));

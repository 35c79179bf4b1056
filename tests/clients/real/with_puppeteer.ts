import puppeteer from "puppeteer-core";

async function main([url, folder]) {
  const browser = await puppeteer.connect({ browserWSEndpoint: process.env.CDP_URL });
  const page = await browser.newPage();
  await page.goto(url);
  const [popup] = await Promise.all([browser.waitForTarget((target) => target.url().endsWith("/popup")), page.click("#more")]);
  await (await popup.page()).waitForFunction("performance.getEntriesByType('resource').length");
  await page.bringToFront();
  const [chooser] = await Promise.all([page.waitForFileChooser(), page.click("#file")]);
  await Promise.all([page.waitForResponse((answer) => answer.url().includes("/upload")), chooser.accept([`${folder}/note.txt`])]);

  const cdp = await browser.target().createCDPSession();
  await cdp.send("Browser.setDownloadBehavior", { behavior: "allow", downloadPath: `${folder}/saved`, eventsEnabled: true });
  const saved = new Promise((resolve) => cdp.on("Browser.downloadProgress", ({ state }) => state === "completed" && resolve(null)));
  await Promise.all([saved, page.click("#report")]);
  await browser.disconnect();
}

main(process.argv.slice(2));

import { chromium } from "playwright-core";

async function main([url, folder]) {
  const browser = await chromium.connectOverCDP(process.env.CDP_URL);
  const page = browser.contexts()[0].pages()[0];
  await page.goto(url);
  const [popup] = await Promise.all([page.waitForEvent("popup"), page.click("#more")]);
  await popup.waitForLoadState("networkidle");
  const [chooser] = await Promise.all([page.waitForEvent("filechooser"), page.click("#file")]);
  await Promise.all([page.waitForResponse("**/upload?*"), chooser.setFiles(`${folder}/note.txt`)]);
  const [download] = await Promise.all([page.waitForEvent("download"), page.click("#report")]);
  await download.saveAs(`${folder}/saved/${download.suggestedFilename()}`);
  await browser.close();
}

main(process.argv.slice(2));

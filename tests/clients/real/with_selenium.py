"""Locally it is chromedriver's own session. A remote one fetches its downloads, as it does from a Grid."""

import os
import shutil
import sys
from pathlib import Path

from selenium import webdriver
from selenium.webdriver.support.wait import WebDriverWait

url, folder = sys.argv[1:]
saved, options = Path(folder, "saved"), webdriver.ChromeOptions()
if server := os.environ.get("SELENIUM_URL"):
    options.enable_downloads = True
    driver = webdriver.Remote(
        server.replace("://", f"://tabyard:{os.environ['TABYARD_API_KEY']}@") + "/selenium", options=options
    )
else:
    options.debugger_address = os.environ["CDP_URL"].split("/")[2]
    driver = webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver")))
    driver.execute_cdp_cmd("Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(saved)})
until = WebDriverWait(driver, 30).until
has_fetched = "return performance.getEntriesByType('resource').some((each) => each.initiatorType == 'fetch')"

driver.get(url)
first = driver.current_window_handle
driver.find_element("id", "more").click()
driver.switch_to.window(until(lambda _: set(driver.window_handles) - {first}).pop())
until(lambda _: driver.execute_script(has_fetched))
driver.switch_to.window(first)
driver.find_element("id", "file").send_keys(f"{folder}/note.txt")
until(lambda _: driver.execute_script(has_fetched))
driver.find_element("id", "report").click()
if server:
    driver.download_file(until(lambda _: driver.get_downloadable_files())[0], str(saved))
until(lambda _: (saved / "report.txt").exists())
driver.quit()

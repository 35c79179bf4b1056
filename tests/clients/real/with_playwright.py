import os
import sys

from playwright.sync_api import sync_playwright

url, folder = sys.argv[1:]
with sync_playwright() as playwright:
    page = playwright.chromium.connect_over_cdp(os.environ["CDP_URL"]).new_page()
    page.goto(url)
    with page.expect_popup() as popup:
        page.click("#more")
    popup.value.wait_for_load_state("networkidle")
    with page.expect_response("**/upload?*"):
        page.set_input_files("#file", f"{folder}/note.txt")
    with page.expect_download() as download:
        page.click("#report")
    download.value.save_as(f"{folder}/saved/{download.value.suggested_filename}")

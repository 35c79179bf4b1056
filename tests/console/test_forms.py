"""What every form keeps to: a cancelled one is forgotten, and a refusal is in the page's words."""

import re

from playwright.async_api import expect

from tests.console.browsing import press
from tests.support.profiles import import_state, site_profile

API_WORDS = re.compile(r"^[a-z]|[a-z]_[a-z]|\b[a-z]+[A-Z]|/v1/|revision")
LOGIN = {"origin": "https://shop.example", "password": "secret"}
PROFILE = {"name": "Shop", "site": "https://shop.example"}
PROVIDER = {"kind": "steel", "key": "secret"}
# The form, what it is given, the label that the message begins with, and the field that gets the focus.
MISTAKES = [
    ("browsers", {"url": "ftp://shop.example"}, "Address", "url"),
    ("browsers", {"name": "profiles"}, "Name", "name"),
    ("browsers", {"name": "two words"}, "Name", "name"),
    ("credentials", LOGIN | {"origin": "https://shop.example/in"}, "Origin", "origin"),
    ("credentials", LOGIN | {"password": "x" * 600}, "Password", "password"),
    ("credentials", LOGIN | {"username": "a\tb"}, "Username", "username"),
    ("credentials", LOGIN | {"totp_secret": "123456"}, "Authenticator key", "totp_secret"),
    ("profiles", PROFILE | {"name": " "}, "Name", "name"),
    ("profiles", PROFILE | {"site": "https://shop.example/?a"}, "Site", "site"),
    ("profiles", PROFILE | {"allowed_origins": "id.example"}, "Other origins", "allowed_origins"),
    ("providers", PROVIDER | {"key": "two words"}, "API key", "key"),
    ("providers", PROVIDER | {"base_url": "https://steel.example/?a"}, "Base URL", "base_url"),
    ("keys", {"name": "agent"}, "Scopes", "scopes"),
    ("budgets", {"scope": "project:x", "action": "warn", "amount": "1e30"}, "Amount", "amount"),
    ("settings/name", {"name": "two words"}, "Name", "name"),
]


async def test_a_refusal_names_a_field_as_its_page_labels_it(owner, api):
    for path, fields, label, field in MISTAKES:
        refused = await owner.submit(f"{owner.home}/{path}", **fields)
        assert refused.text.startswith(label), refused.text
        assert not API_WORDS.search(refused.text), refused.text
        assert refused.headers["tabyard-field"] == field
        page = await owner.get(f"{owner.home}/{path.partition('/')[0].replace('budgets', 'usage')}")
        assert re.search(f"<(span|legend)>{label}", page.text), label

    profile = await site_profile(api)
    await import_state(api, profile)
    for action in ("delete", "credential", "agent-sign-in"):
        refused = await owner.submit(
            f"{owner.home}/profiles/{profile['id']}/{action}", revision=profile["revision"]
        )
        assert refused.is_client_error
        assert not API_WORDS.search(refused.text), refused.text


async def test_a_cancelled_form_is_forgotten_and_namesakes_are_told_apart(page, api):
    for namespace in ("default", "second"):
        login = {"origin": "https://shop.example", "namespace": namespace, "label": "Shop"}
        made = await api.post(
            "/v1/credentials", json=login | {"value": {"username": "ada", "password": "old"}}
        )
        made.raise_for_status()
    await page.goto("credentials")
    dialog, edit = page.get_by_role("dialog"), page.get_by_role("button", name="Edit").first
    for leave in (lambda: press(page, "Cancel"), lambda: page.keyboard.press("Escape")):
        await edit.click()
        await dialog.get_by_label("Username").fill("other")
        await dialog.get_by_label("New password").fill("never meant")
        await dialog.get_by_label("New authenticator key").fill("123456")
        await press(page, "Save")
        await expect(dialog.get_by_role("alert")).to_contain_text("Authenticator key must be")
        await expect(dialog.get_by_label("New authenticator key")).to_be_focused()
        await leave()
        await expect(page.locator("[id^=edit-] [name=password]").first).to_have_value("")
    await edit.click()
    await expect(dialog.get_by_role("alert")).to_be_empty()
    async with page.expect_request("**/edit") as sent, page.expect_navigation():
        await press(page, "Save")
    fields = (await sent.value).post_data_json
    assert (fields["username"], fields.get("password", ""), fields.get("totp_secret", "")) == ("ada", "", "")

    await page.goto("profiles")
    await press(page, "New profile")
    labels = await dialog.get_by_label("Credential").locator("option").all_inner_texts()
    assert sorted(labels) == [
        "None",
        "Shop · ada · https://shop.example",
        "Shop · ada · https://shop.example · in second",
    ]

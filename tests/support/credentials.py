"""Shorthand for stored logins."""

import json
from urllib.parse import parse_qsl

USERNAME = "ada@example.com"
PASSWORD = 'Zq7wKx <p&ss>_"é"/9vLm2'
TOTP_SECRET = "JBSWY3DPEHPK3PXP" * 2
FORM = """<title>Sign in</title><form method=post action=/enter>
<input id=user name=user><input id=pass name=pass type=password><button id=go>Sign in</button></form>"""


async def store(http, origin, password=PASSWORD, namespace=None, **value):
    body = {
        "origin": origin,
        "namespace": namespace,
        "value": {"username": USERNAME, "password": password} | value,
    }
    return (await http.post("/v1/credentials", json=body)).raise_for_status().json()["id"]


def typing(credential_id, selector="#pass", part="password"):
    return {"type": "type", "selector": selector, "text": f"{{{{credential:{credential_id}:{part}}}}}"}


def posted(site, path="/enter"):
    bodies = [request.body.decode() for request in site.seen(path) if request.method == "POST"]
    return [dict(parse_qsl(body)) for body in bodies]


def assert_hidden(*answers):
    """No encoding changes letters and digits, so the password's two ends give away any spelling of it."""
    text = json.dumps(answers).lower()
    assert "zq7wkx" not in text
    assert "9vlm2" not in text

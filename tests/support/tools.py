"""Shorthand for the agent tools over REST, and a site to sign in to."""

from urllib.parse import parse_qs

from tests.support.site import Reply

PASSWORD = "correct-horse-41"
SIGN_IN = [
    {"type": "type", "selector": "@e1", "text": "ada@example.com"},
    {"type": "type", "selector": "@e2", "text": PASSWORD},
    {"type": "click", "selector": "@e3"},
    {"type": "wait", "text": "Welcome"},
]
_FORM = """<title>Sign in</title><form method=post action=/enter>
<label>Email <input name=email></label> <label>Password <input name=password type=password></label>
<button>Sign in</button></form>"""


def add_login(site):
    def enter(request):
        if parse_qs(request.body.decode()).get("password") != [PASSWORD]:
            return Reply("Wrong password", 403)
        return Reply(status=303, headers={"Location": "/home", "Set-Cookie": "user=ada"})

    def home(request):
        known = "user=ada" in request.headers.get("Cookie", "")
        return "<title>Dashboard</title><h1>Welcome, Ada</h1>" if known else Reply("Who are you?", 401)

    site.pages |= {"/enter": enter, "/home": home}
    return site.add("/login", _FORM)


class ToolClient:
    def __init__(self, http):
        self.http = http

    async def post(self, tool, /, **body):
        return await self.http.post(f"/api/v1/tools/{tool}", json=body)

    async def call(self, tool, /, **body):
        answer = await self.post(tool, **body)
        assert answer.status_code == 200, answer.text
        assert answer.json()["success"] is True
        return answer.json()["data"]

    async def session(self, operation, session_id=None, **body):
        return await self.call("browser_session", operation=operation, session_id=session_id, **body)

    async def open(self, url, **body):
        return (await self.session("open", url=url, **body))["sessionId"]

    async def refusal(self, tool="browser_session", /, **body):
        return refusal(await self.post(tool, **body))


def refusal(answer):
    """An error's status, code and field."""
    assert answer.json()["success"] is False, answer.text
    assert answer.headers["x-request-id"]
    error = answer.json()["error"]
    return answer.status_code, error["code"], error.get("details", [{}])[0].get("path")

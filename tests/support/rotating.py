"""A site that replaces its token at each use, and signs everyone out if an old one comes back."""

import secrets
from http.cookies import SimpleCookie

from tests.support.site import Reply


class RotatingSite:
    def __init__(self, site):
        self.token, self.rotations, self.refused = None, 0, 0
        self.home, self.login, self.work = (site.url(path) for path in ("/", "/login", "/work"))
        site.pages |= {"/": "<title>Home</title>", "/login": lambda _: self._rotate(), "/work": self._work}

    def _rotate(self):
        self.token = secrets.token_hex(8)
        return Reply(
            "signed in", headers={"Set-Cookie": f"token={self.token}; HttpOnly", "Cache-Control": "no-store"}
        )

    def _work(self, request):
        sent = SimpleCookie(request.headers.get("Cookie", "")).get("token")
        if sent is None or sent.value != self.token:
            self.token, self.refused = None, self.refused + 1
            return Reply("signed out")
        self.rotations += 1
        return self._rotate()

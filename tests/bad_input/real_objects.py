"""Real objects for generated requests to name, so that they get further than a 404 or a 400."""

import itertools
import json
import random
import re

from tests.support.archives import zipped
from tests.support.site import Reply

NUMBER = (int, float)
WAITS = ("delay", "duration", "waitAfter", "waitAfterSubmit")


class RealObjects:
    NEEDED = (
        "url",
        "task",
        "action",
        "actions",
        "operation",
        "session_id",
        "revision",
        "origin",
        "value",
        "name",
    )

    def __init__(self, http, site):
        self._http, self._site = http, site
        self._made = {}
        self._names = (f"n{number}" for number in itertools.count())
        self._chance = random.Random(0)

    def _call(self, method, path, **body):
        return self._http.request(method, path, json=body).raise_for_status().json()

    def _post(self, path, /, **body):
        return self._call("POST", path, **body)

    def _visit(self, session, url):
        call = {"operation": "act", "session_id": session, "actions": [{"type": "navigate", "url": url}]}
        return self._post("/api/v1/tools/browser_session", **call)["data"]["actionResults"][0]["result"]

    def _make(self, kind):
        name, origin = next(self._names), self._site.origin()
        match kind:
            case "session":
                return self._post("/v1/sessions", tabyard={"kind": "shell", "record": True})["id"]
            case "recording":
                session = self._post(
                    "/v1/sessions", tabyard={"kind": "shell", "record": True, "video": True}
                )["id"]
                self._visit(session, origin)
                self._post(f"/v1/sessions/{session}/release")
                return session
            case "guid":
                file = self._site.add("/file", Reply("text", headers={"Content-Disposition": "attachment"}))
                return self._visit(self["session"], file)["downloadedFiles"][0]["id"].removeprefix("dl_")
            case "extension":
                manifest = json.dumps({"manifest_version": 3, "name": name, "version": "1"})
                packed = {"file": (name, zipped({"manifest.json": manifest}))}
                return self._http.post("/v1/extensions", files=packed).raise_for_status().json()["id"]
            case "file":
                for folder in ("/v1/files", f"/v1/sessions/{self['session']}/files"):
                    self._http.post(folder, files={"file": (name, b"text")}).raise_for_status()
                return name
            case "profile":
                return self._post("/v1/profiles", name=name, site=origin)["id"]
            case "number":  # Of a version, which the second import leaves.
                path, cookie = f"/v1/profiles/{self['profile']}", {"name": "a", "value": name, "url": origin}
                for _ in range(2):
                    self._http.post(
                        f"{path}/import", json={"revision": self.for_field("revision", 1), "state": [cookie]}
                    )
                return str(
                    next((each["number"] for each in self._call("GET", f"{path}/versions")["versions"]), 1)
                )
            case "holder":
                return self._post("/v1/browsers", kind="shell", profile_id=self["profile"])["id"]
            case "credential":
                login = {"username": "me", "password": "long-enough"}
                self._http.request("DELETE", "/v1/credentials", json={"origin": origin})
                return self._post("/v1/credentials", origin=origin, value=login)["id"]
            case "run":
                run = self._post("/v1/runs", task="Wait", browser_id=self["session"])["id"]
                return self._post(f"/v1/runs/{run}/cancel")["id"]
            case "key":
                return self._post("/v1/admin/keys", name=name)["id"]
            case "organisation" | "project":
                return self._post(f"/v1/admin/{kind}s", name=name)["id"]
            case "member":
                link = self._post("/v1/admin/invitations", email=f"{name}@a.test", role="member")["url"]
                token = re.search(r'name="form_token" value="([^"]+)', self._http.get(link).text)[1]
                self._http.post(link, data={"form_token": token, "password": "long-enough"})
                members = self._http.get("/v1/admin/members").json()["data"]
                return next(each["id"] for each in members if each["email"] == f"{name}@a.test")
            case "budget":
                return self._call("PUT", "/v1/admin/budgets", amount=10**9)["id"]
            case "provider":
                fields = {"base_url": origin}
                return self._post("/v1/admin/providers", kind="steel", key="key", name=name, fields=fields)[
                    "name"
                ]

    def __getitem__(self, kind):
        if kind not in self._made:
            self._made[kind] = self._make(kind)
        return self._made[kind]

    def for_path(self, path, parameter):
        if parameter == "name":
            return "scrape" if "/tools/" in path else self["provider"]
        if path.endswith("/save"):
            self._made["holder"] = self["holder"]  # Only a profile that a browser holds can be saved.
        if re.search(r"/sessions/\{session_id\}/(events|video|hls)", path):
            return self["recording"]
        return self[{"browser": "session", "path": "file"}.get(parameter, parameter.removesuffix("_id"))]

    def for_field(self, name, generated):
        """A value that works, for a field whose schema says less than the server asks."""
        match name.replace("_", "").lower():
            case "url" | "site" | "origin" | "proxyurl" | "server" | "file":
                return self._site.origin()
            case "browserid" | "sessionid":
                return self._made.get("holder") or self["session"]
            case "profileid":
                return self["profile"]
            case "revision":
                return self._http.get(f"/v1/profiles/{self['profile']}").json().get("revision", 1)
            case "projectid" | "organisation" | "namespace":
                return "default"
            case "kind" if generated not in ("headless", "headful", "shell"):
                return "steel"
            case "name" | "password":
                return next(self._names) + "-name"
        return {"region": "local", "selector": "body", "key": "Enter", "provider": "tabyard"}.get(
            name, generated
        )

    def mixed_into(self, value, wholly):
        """Most fields that can be made to work are, and no wait is long."""
        if isinstance(value, list):
            return [self.mixed_into(each, wholly) for each in value]
        if not isinstance(value, dict):
            return value
        mixed = {}
        for name, each in value.items():
            if name in WAITS and isinstance(each, NUMBER) and 0 < each <= 30_000:
                mixed[name] = 0
            elif isinstance(each, str | int) and (wholly or self._chance.random() < 0.8):
                mixed[name] = self.for_field(name, each)
            else:
                mixed[name] = self.mixed_into(each, wholly)
        if isinstance(mixed.get("actions"), list):
            mixed["actions"] = [
                each | {"timeout": 100} if isinstance(each, dict) else each for each in mixed["actions"]
            ]
        return mixed

    def allow_no_more_browsers(self):
        """Until `tidy`. Requests are still read and checked, and cost far less."""
        self._made["session"] = self["session"]
        self._call("PATCH", "/v1/admin/organisations/default", limits={"max_sessions": 0})

    def tidy(self):
        """Undoes whatever would get later requests refused, and forgets objects that are gone."""
        self._call("PATCH", "/v1/admin/organisations/default", limits={"max_sessions": None})
        self._call("PUT", "/v1/admin/provider", provider="tabyard")
        for budget in self._call("GET", "/v1/admin/budgets")["data"]:
            self._call("DELETE", f"/v1/admin/budgets/{budget['id']}")
        alive = {each["id"] for each in self._call("GET", "/v1/browsers?limit=100")["data"]}
        for session in alive - {self._made.get("session")}:
            self._call("DELETE", f"/v1/browsers/{session}")
        gone = {"budget", "file", "key", "provider", "profile", "credential", "holder", "extension", "guid"}
        gone |= {"number", "member"}
        for kind in gone if self._made.get("session") in alive else {*gone, "session"}:
            self._made.pop(kind, None)

"""What the stand-ins share: a loopback API that records requests, checks the key and fails on demand."""

import contextlib
import json
import re
import threading
import traceback
import uuid
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import ClassVar
from urllib.parse import parse_qsl, quote, urlsplit

from tests.support.providers.relay import Browser, Relay
from tests.support.waiting import PATIENCE

_ACCOUNT_HEADERS = ("content-type", "x-kernel-project-id")


@dataclass
class Call:
    method: str
    path: str
    query: dict
    headers: dict
    body: object
    name: str | None = field(default=None, compare=False)


@dataclass
class Fault:
    status: int | None = None
    """None closes the connection with no answer."""
    words: str = "It broke."
    headers: dict = field(default_factory=dict)
    after_acting: bool = False


class Missing(Exception):
    pass


def checked(model, answer):
    """Every answer must fit the SDK's model, and hold no field that the model lacks."""
    model.model_validate(answer, extra="forbid")
    return answer


class StandIn:
    """`routes` maps "METHOD /path" to the name of a method, and `faults` maps such a name to a `Fault`."""

    kind: str
    title: str
    key_header: str
    routes: ClassVar[dict]
    prefix = ""
    key_form = "{}"

    def __init__(self, authority=None):
        self.key = f"sk+/{uuid.uuid4().hex}="
        self.calls, self.browsers, self.faults, self.mistakes = [], {}, {}, []
        self.key_in_links = False
        self.may_create = threading.Event()
        self.may_create.set()
        self.relay = Relay(self._admit, self.left, authority)
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.stand_in = self
        self.origin = f"http://127.0.0.1:{self._server.server_port}"
        self.url = self.origin + self.prefix

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.may_create.set()
        self._server.shutdown()
        self._server.server_close()
        for browser in self.browsers.values():
            browser.end()
        self.relay.close()
        assert not self.mistakes, self.mistakes[0]

    @property
    def running(self):
        return [browser for browser in tuple(self.browsers.values()) if browser.running]

    @property
    def secrets(self):
        return [self.key, quote(self.key, safe=""), *(each.token for each in self.browsers.values())]

    def seen(self, name):
        return [call for call in self.calls if call.name == name]

    def start(self, call, label, browser_id=None):
        # An ID follows from the label, so that the same create leads to the same later requests.
        browser_id = browser_id or str(uuid.uuid5(uuid.NAMESPACE_OID, label) if label else uuid.uuid4())
        browser = self.browsers[browser_id] = Browser(browser_id, label, call.body)
        return browser

    def browser(self, browser_id):
        if browser_id not in self.browsers:
            raise Missing
        return self.browsers[browser_id]

    def socket(self, browser):
        return f"{self.relay.url}/?token={browser.token}"

    def link(self, browser, view="view"):
        key = f"?apiKey={quote(self.key, safe='')}" if self.key_in_links else ""
        return f"https://live.test/{view}/{browser.id}{key}"

    def admits(self, query):
        return True

    def left(self, browser, path):
        """A CDP client has disconnected."""

    def error(self, status, words):
        raise NotImplementedError

    def answer(self, call):
        """The status, body and headers, or None for no answer."""
        arguments = ()
        for route, name in self.routes.items():
            method, path = route.split()
            pattern = (self.prefix + path).replace("{}", "([^/]+)")
            if method == call.method and (found := re.fullmatch(pattern, call.path)):
                call.name, arguments = name, found.groups()
        self.calls.append(call)
        assert call.name, f"{self.title} has no {call.method} {call.path}"
        given = call.headers.get(self.key_header)
        if call.name == "version":
            assert given is None, "The key was sent to a browser's address"
        elif given != self.key_form.format(self.key):
            return 401, self.error(401, f"Unknown key {given}"), {}
        if call.name == "create":
            self.may_create.wait(PATIENCE)
        fault = self.faults.get(call.name)
        try:
            body = None if fault and not fault.after_acting else getattr(self, call.name)(call, *arguments)
        except Missing:
            return 404, self.error(404, "Not found"), {}
        if fault:
            return fault.status and (fault.status, self.error(fault.status, fault.words), fault.headers)
        return 204 if body is None else 200, body, {}

    def _admit(self, path):
        query = dict(parse_qsl(urlsplit(path).query))
        known = (each for each in self.running if each.token == query.get("token") and self.admits(query))
        return next(known, None)


class _Handler(BaseHTTPRequestHandler):
    def answer(self):
        stand_in, url = self.server.stand_in, urlsplit(self.path)
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {
            name: self.headers[name]
            for name in (stand_in.key_header, *_ACCOUNT_HEADERS)
            if name in self.headers and (sent or name != "content-type")
        }
        call = Call(self.command, url.path, dict(parse_qsl(url.query)), headers, json.loads(sent or "null"))
        try:
            answer = stand_in.answer(call)
        except Exception:
            stand_in.mistakes.append(traceback.format_exc())
            return
        if answer:
            status, body, extra = answer
            content = b"" if body is None else json.dumps(body).encode()
            self.send_response(status)
            for name, value in {"Content-Type": "application/json", **extra}.items():
                self.send_header(name, value)
            self.send_header("Content-Length", len(content))
            self.end_headers()
            self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = answer

    def handle(self):
        with contextlib.suppress(OSError):
            super().handle()

    def log_message(self, *_):
        pass

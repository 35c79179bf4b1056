"""A web site on loopback whose pages each test writes for itself."""

import contextlib
import ssl
import threading
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit


@dataclass
class Request:
    method: str
    path: str
    query: str
    headers: Message
    body: bytes


@dataclass
class Reply:
    body: str | bytes = ""
    status: int = 200
    headers: dict = field(default_factory=dict)
    """A list as a value repeats the header."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        site, url = self.server.site, urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, url.path, url.query, self.headers, body)
        site.requests.append(request)
        reply = site.pages.get(url.path, Reply("<title>missing</title>Not found", 404))
        reply = reply(request) if callable(reply) else reply
        reply = reply if isinstance(reply, Reply) else Reply(reply)
        content = reply.body.encode() if isinstance(reply.body, str) else reply.body
        self.send_response(reply.status)
        defaults = {"Content-Type": "text/html; charset=utf-8", "Content-Length": len(content)}
        for name, values in (defaults | reply.headers).items():
            for value in values if isinstance(values, list) else [values]:
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_DELETE = do_POST = do_PUT = answer

    def handle(self):
        with contextlib.suppress(OSError):
            super().handle()

    def log_message(self, *_):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 256


class Site:
    """`pages` maps a path to HTML, a `Reply`, or a function from a `Request` to either.

    Test browsers resolve every `*.test` name to 127.0.0.1, so one site plays many origins.
    """

    def __init__(self, authority=None, address="127.0.0.1", port=0):
        self.pages = {"/": "<title>Home</title><h1>Home</h1>"}
        self.requests = []
        self._server = _Server((address, port), _Handler)
        self._server.site = self
        self.port = self._server.server_port
        self.scheme = "https" if authority else "http"
        if authority:
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            authority.issue_cert("a.test", "*.a.test", "b.test", "c.test", address).configure_cert(tls)
            self._server.socket = tls.wrap_socket(
                self._server.socket, server_side=True, do_handshake_on_connect=False
            )

    def origin(self, host="a.test"):
        return f"{self.scheme}://{host}:{self.port}"

    def url(self, path="/", host="a.test"):
        return self.origin(host) + path

    def add(self, path, page, host="a.test"):
        self.pages[path] = page
        return self.url(path, host)

    def seen(self, path):
        return [request for request in self.requests if request.path == path]

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

"""Reads the images, fonts and style sheets that pages load, from the copies that Chrome already holds."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from tabyard.browser.recorder.assets import MAX_URL_LENGTH, AssetBuffer, Load, remember
from tabyard.cdp import Channel, Json
from tabyard.core.settings import MB

_MAX_FILE_BYTES = 8 * MB
_NETWORK_BUFFERS = {"maxTotalBufferSize": 64 * MB, "maxResourceBufferSize": _MAX_FILE_BYTES}
_KINDS = {"Image": "image", "Font": "font", "Stylesheet": "css"}
_MAY_BE_AN_IMAGE = ("Other", "Document")  # A sprite, an <object>, or an image that is opened by itself.


@dataclass
class _Request:
    url: str
    """As the page wrote it, before any redirect."""
    final_url: str = ""
    kind: str | None = None
    size: int = 0


class Loads:
    """The files that one target has loaded."""

    def __init__(self, channel: Channel, assets: AssetBuffer) -> None:
        self._channel = channel
        self._assets = assets
        self._requests: dict[str, _Request] = {}
        self._sheets: dict[str, tuple[str, str]] = {}
        channel.on("Network.requestWillBeSent", self._sent)
        channel.on("Network.responseReceived", self._answered)
        channel.on("Network.dataReceived", self._received)
        channel.on("Network.loadingFinished", self._finished)
        channel.on("Network.loadingFailed", lambda event: self._requests.pop(event["requestId"], None))
        channel.enable("Network", _NETWORK_BUFFERS)

    def read_sheet(self, url: str, then: Callable[[str, str], object]) -> None:
        """`then` hears the sheet's text, and the address that it came from in the end."""
        if url in self._sheets:
            request_id, final_url = self._sheets[url]
            self._read(request_id, lambda found: found["base64Encoded"] or then(found["body"], final_url))

    def _sent(self, event: Json) -> None:
        url = event["request"]["url"]
        wanted = event.get("type") in (*_KINDS, *_MAY_BE_AN_IMAGE) and len(url) <= MAX_URL_LENGTH
        if wanted and url.startswith(("http", "blob:")) and "redirectResponse" not in event:
            remember(self._requests, event["requestId"], _Request(url))

    def _answered(self, event: Json) -> None:
        if request := self._requests.get(event["requestId"]):
            response = event["response"]
            request.final_url = response["url"][:MAX_URL_LENGTH]
            if response["mimeType"] == "image/svg+xml" and event["type"] != "Font":
                request.kind = "svg"
            elif response["mimeType"].startswith("image/") and event["type"] == "Document":
                request.kind = "image"
            elif response["status"] < 400 or response["mimeType"].startswith("image/"):
                request.kind = _KINDS.get(event["type"])

    def _received(self, event: Json) -> None:
        if request := self._requests.get(event["requestId"]):
            request.size += event["dataLength"]

    def _finished(self, event: Json) -> None:
        request = self._requests.pop(event["requestId"], None)
        if request is None or (kind := request.kind) is None:
            return
        if request.size > _MAX_FILE_BYTES:
            self._assets.leave_out()
            return
        if kind == "css":
            remember(self._sheets, request.url, (event["requestId"], request.final_url))

        def read(found: Json) -> None:
            moment = time.time_ns() // 1_000_000
            self._assets.add(
                Load(request.url, request.final_url, kind, moment, found["body"], found["base64Encoded"])
            )

        if self._assets.wants(request.url, cached=not event["encodedDataLength"]):
            self._read(event["requestId"], read)

    def _read(self, request_id: str, then: Callable[[Json], object]) -> None:
        self._channel.post("Network.getResponseBody", {"requestId": request_id}, then=then)

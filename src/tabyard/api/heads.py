"""Bounds a request's line, headers and trailers, which uvicorn would collect without end."""

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_HEAD_KIB = 64


class BoundedHeadProtocol(HttpToolsProtocol):
    _collected = 0

    def data_received(self, data: bytes) -> None:
        self._collected += len(data)
        super().data_received(data)
        if self._collected > MAX_HEAD_KIB * 1024 and not self.transport.is_closing():
            self.send_400_response(f"A request's path and headers may be at most {MAX_HEAD_KIB} KiB.")

    def on_headers_complete(self) -> None:
        self._collected = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._collected = 0
        super().on_body(body)

"""One request, and its answer or a readable error."""

from collections.abc import Mapping
from typing import IO, Any, Self

import httpx2

from tabyard.client._wire import Json, answer_of, http_options, refusal, request_options, silence


class Transport:
    """Calls the server at `url`, which may have a path prefix. `project` is for the operator's key."""

    def __init__(self, url: str, key: str, project: str | None = None) -> None:
        self.url = url.rstrip("/")
        self._http = httpx2.Client(**http_options(self.url, key, project))

    def request(
        self,
        method: str,
        path: str,
        *,
        query: Mapping[str, str | int] | None = None,
        body: Json | None = None,
        idempotency_key: str | None = None,
    ) -> Json:
        return self._send(method, path, **request_options(query, body, idempotency_key))

    def upload(
        self, method: str, path: str, fields: Mapping[str, str], files: Mapping[str, IO[bytes]]
    ) -> Json:
        """Sends a multipart form, reading each file as it goes."""
        parts = {name: (name, file) for name, file in files.items()}
        return self._send(method, path, data=fields, files=parts)

    def download(self, path: str, file: IO[bytes]) -> None:
        """Writes an answer to `file` as it arrives."""
        try:
            with self._http.stream("GET", path) as response:
                if not response.is_success:
                    response.read()
                    raise refusal(self.url, response)
                for chunk in response.iter_bytes():
                    file.write(chunk)
        except httpx2.RequestError as error:
            raise silence(self.url, error) from error

    def _send(self, method: str, path: str, **options: Any) -> Json:
        try:
            return answer_of(self.url, self._http.request(method, path, **options))
        except httpx2.RequestError as error:
            raise silence(self.url, error) from error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()

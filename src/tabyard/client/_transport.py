"""One request, and its answer or a readable error."""

import json
from collections.abc import Mapping
from typing import IO, Any, Self

import httpx2

Json = dict[str, Any]

# Forks and uploads answer only when they are done.
_TIMEOUT = httpx2.Timeout(300, connect=5)
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


class ApiError(Exception):
    """A call that failed. `status` is None if nothing answered; `code` is None unless Tabyard did."""

    def __init__(
        self,
        message: str,
        *,
        status: int | None = None,
        code: str | None = None,
        retry_after: int | None = None,
    ) -> None:
        super().__init__(message)
        self.status = status
        self.code = code
        self.retry_after = retry_after


class Transport:
    """Calls the server at `url`, which may have a path prefix. `project` is for the operator's key."""

    def __init__(self, url: str, key: str, project: str | None = None) -> None:
        self.url = url.rstrip("/")
        headers = {"Authorization": f"Bearer {key}".encode()}
        if project is not None:
            headers["Tabyard-Project"] = project.encode()
        self._http = httpx2.Client(
            base_url=self.url,
            headers={name.encode(): value for name, value in headers.items()},
            timeout=_TIMEOUT,
            # A proxy named in the environment cannot reach this machine's loopback, and would see the key.
            trust_env=httpx2.URL(url).host not in _LOOPBACK,
        )

    def request(
        self,
        method: str,
        path: str,
        *,
        query: Mapping[str, str | int] | None = None,
        body: Json | None = None,
    ) -> Json:
        if body is None:
            return self._send(method, path, params=query)
        # As ASCII, because a site's storage may hold half of a surrogate pair, which UTF-8 cannot.
        headers = {"Content-Type": "application/json"}
        return self._send(method, path, params=query, content=json.dumps(body), headers=headers)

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
                    raise self._refusal(response, _json_of(response))
                for chunk in response.iter_bytes():
                    file.write(chunk)
        except httpx2.RequestError as error:
            raise self._silence(error) from error

    def _send(self, method: str, path: str, **options: Any) -> Json:
        try:
            response = self._http.request(method, path, **options)
        except httpx2.RequestError as error:
            raise self._silence(error) from error
        if response.status_code == httpx2.codes.NO_CONTENT:
            return {}
        answer = _json_of(response)
        if isinstance(answer, dict) and response.is_success:
            return answer
        raise self._refusal(response, answer)

    def _silence(self, error: Exception) -> ApiError:
        return ApiError(f"No answer from {self.url} ({error or type(error).__name__}).")

    def _refusal(self, response: httpx2.Response, answer: object) -> ApiError:
        status = response.status_code
        if isinstance(answer, dict) and isinstance(answer.get("error"), dict):
            answer = answer["error"]  # The agent tools nest theirs.
        if isinstance(answer, dict) and "code" in answer and "message" in answer:
            pause = response.headers.get("Retry-After", "")
            retry_after = int(pause) if pause.isdecimal() else None
            return ApiError(answer["message"], status=status, code=answer["code"], retry_after=retry_after)
        # Following a redirect would hand the key to an address that the caller did not choose.
        detail = f"a redirect to {response.headers['Location']}" if response.has_redirect_location else status
        return ApiError(f"{self.url} answered with {detail}, and not as Tabyard does.", status=status)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()


def _json_of(response: httpx2.Response) -> object:
    try:
        return response.json()
    except ValueError:
        return None

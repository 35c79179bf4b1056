"""How requests are written and answers are read, whoever sends them."""

import json
import os
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

import httpx2

Json = dict[str, Any]

DEFAULT_URL = "http://127.0.0.1:7420"
DEFAULT_TIMEOUT = 300  # Forks and uploads answer only when they are done.
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_LONGEST_PAUSE = 60


class ApiError(Exception):
    """A call that failed. `status` is None if nothing answered; `code` is None unless Tabyard did."""

    def __init__(
        self,
        message: str,
        *,
        status: int | None = None,
        code: str | None = None,
        param: str | None = None,
        retry_after: int | None = None,
    ) -> None:
        super().__init__(message)
        self.status = status
        self.code = code
        self.param = param
        self.retry_after = retry_after


def chosen_url(given: str | None) -> str:
    url = (given or os.environ.get("TABYARD_URL", "")).strip().rstrip("/") or DEFAULT_URL
    parts = httpx2.URL(url)
    if parts.scheme not in ("http", "https") or not parts.host or parts.userinfo or parts.query:
        raise ValueError(
            f"base_url must be an http or https address with no query or password, like {DEFAULT_URL}."
        )
    return url


def chosen_key(given: str | None) -> str:
    key = (os.environ.get("TABYARD_API_KEY", "") if given is None else given).strip()
    if not key:
        raise ValueError("Pass api_key, or set TABYARD_API_KEY.")
    if not (key.isascii() and key.isprintable()):
        raise ValueError("The API key holds a character that no key has. Copy it again.")
    return key


def http_options(url: str, key: str, project: str | None, timeout: float = DEFAULT_TIMEOUT) -> Json:
    headers = {b"Authorization": f"Bearer {key}".encode()}
    if project is not None:
        headers[b"Tabyard-Project"] = project.encode()
    return {
        "base_url": url,
        "headers": headers,
        "timeout": httpx2.Timeout(timeout, connect=5),
        # A proxy named in the environment cannot reach this machine's loopback, and would see the key.
        "trust_env": not is_loopback(url),
    }


def is_loopback(url: str) -> bool:
    return httpx2.URL(url).host in _LOOPBACK


def segment(identifier: str) -> str:
    """An ID or a name as one part of a path, so that it cannot lead to another route."""
    if identifier in ("", ".", ".."):
        raise ValueError(f"{identifier!r} is not an ID or a name.")
    return quote(identifier, safe="")


def request_options(
    query: Mapping[str, Any] | None, body: Mapping[str, Any] | None, idempotency_key: str | None = None
) -> Json:
    params = {name: value for name, value in (query or {}).items() if value is not None} or None
    if body is None:
        return {"params": params}
    headers = {"Content-Type": "application/json"}
    if idempotency_key is not None:
        headers["Idempotency-Key"] = idempotency_key
    # As ASCII, because a site's storage may hold half of a surrogate pair, which UTF-8 cannot.
    return {"params": params, "content": json.dumps(body), "headers": headers}


def answer_of(url: str, response: httpx2.Response) -> Json:
    if response.status_code == httpx2.codes.NO_CONTENT:
        return {}
    if response.is_success and isinstance(answer := _json_of(response), dict):
        return answer
    raise refusal(url, response)


def backoff(attempt: int) -> float:
    return min(0.5 * 2.0**attempt, _LONGEST_PAUSE)


def pause_before_retry(url: str, response: httpx2.Response, attempt: int) -> float | None:
    """None unless the server says that the same request may succeed, and soon."""
    if response.is_success or response.headers.get("x-should-retry") != "true":
        return None
    pause: float = refusal(url, response).retry_after or 0.5 * 2**attempt
    return pause if pause <= _LONGEST_PAUSE else None


def silence(url: str, error: Exception) -> ApiError:
    return ApiError(f"No answer from {url} ({error or type(error).__name__}).")


def refusal(url: str, response: httpx2.Response) -> ApiError:
    status, answer = response.status_code, _json_of(response)
    if isinstance(answer, dict) and isinstance(answer.get("error"), dict):
        answer = answer["error"]  # The agent tools nest theirs.
    if isinstance(answer, dict) and "code" in answer and "message" in answer:
        pause = response.headers.get("Retry-After", "")
        return ApiError(
            answer["message"],
            status=status,
            code=answer["code"],
            param=answer.get("param") or (answer.get("details") or [{}])[0].get("path"),
            retry_after=int(pause) if pause.isdecimal() else None,
        )
    # Following a redirect would hand the key to an address that the caller did not choose.
    detail = f"a redirect to {response.headers['Location']}" if response.has_redirect_location else status
    return ApiError(f"{url} answered with {detail}, and not as Tabyard does.", status=status)


def _json_of(response: httpx2.Response) -> object:
    try:
        return response.json()
    except ValueError:
        return None

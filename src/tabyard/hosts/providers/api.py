"""Calls a provider's HTTP API under the server's address policy. Errors keep its words, without the key."""

import asyncio
import json
import re
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from tabyard.core.errors import ErrorCode, TabyardError
from tabyard.core.settings import MB

if TYPE_CHECKING:
    import httpx2

PROVIDER_REFUSED = ErrorCode(
    "provider_refused", 400, "The provider refused the request. The message is its own."
)
PROVIDER_PAYMENT = ErrorCode("provider_payment_required", 402, "The provider wants credit or a higher plan.")
PROVIDER_RATE_LIMITED = ErrorCode(
    "provider_rate_limited", 429, "The provider's own limit was reached.", retryable=True
)
PROVIDER_KEY_REFUSED = ErrorCode("provider_key_refused", 502, "The provider refused the stored key.")
PROVIDER_FAILED = ErrorCode("provider_failed", 502, "The provider could not be reached, or failed.")

CALL_SECONDS = 20
_MAX_ANSWER_BYTES = 64 * MB
_BY_STATUS = {401: PROVIDER_KEY_REFUSED, 402: PROVIDER_PAYMENT, 429: PROVIDER_RATE_LIMITED}
_ADDRESSES = re.compile(r"wss?://\S+|https?://\S*[@?]\S*")
_LONGEST_MESSAGE = 500


class ProviderError(TabyardError):
    def __init__(
        self, kind: ErrorCode, message: str, status: int | None = None, retry_after: float | None = None
    ) -> None:
        super().__init__(kind, message, retry_after=retry_after)
        self.status = status
        self.left_something = False
        """Although this call was refused, an earlier one's work is still in the account."""

    @property
    def is_definite(self) -> bool:
        """The provider did nothing."""
        return self.status is not None and 400 <= self.status < 500 and self.status != 408

    @property
    def is_gone(self) -> bool:
        return self.status in (404, 410)


class Api:
    def __init__(
        self,
        client: "httpx2.AsyncClient",
        title: str,
        base_url: str,
        headers: Mapping[str, str],
        secrets: Iterable[str],
    ) -> None:
        self._client = client
        self._title = title
        self._base_url = base_url
        self._headers = headers
        self._secrets = [form for each in secrets if each for form in (each, quote(each, safe=""))]

    async def call(
        self,
        method: str,
        path: str,
        body: Mapping[str, Any] | None = None,
        query: Mapping[str, str | int] | None = None,
        seconds: float = CALL_SECONDS,
    ) -> Any:
        """Sent once. Whether to try again is for the caller, who knows if that is safe."""
        return await self.send(method, self._base_url + path, self._headers, body, query, seconds)

    async def send(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str],
        body: Mapping[str, Any] | None = None,
        query: Mapping[str, str | int] | None = None,
        seconds: float = CALL_SECONDS,
    ) -> Any:
        import httpx2

        content = None if body is None else json.dumps(body)
        headers = {**headers, **({"Content-Type": "application/json"} if content else {})}
        text = bytearray()
        try:
            async with (
                asyncio.timeout(seconds),
                self._client.stream(method, url, headers=headers, content=content, params=query) as answer,
            ):
                async for chunk in answer.aiter_bytes():
                    text += chunk
                    if len(text) > _MAX_ANSWER_BYTES:
                        raise self.failure("sent too long an answer")
        except TimeoutError:
            raise self.failure(f"did not answer within {seconds:g} s") from None
        except (httpx2.HTTPError, httpx2.InvalidURL):
            raise self.failure("could not be reached, or broke off its answer") from None
        except ProviderError:
            raise
        except TabyardError as error:
            raise self.failure(f"could not be reached. {error.message.rstrip('.')}") from None
        try:
            parsed = await asyncio.to_thread(json.loads, text) if text else None
        except (ValueError, RecursionError):
            parsed = text.decode(errors="replace")
        if not answer.is_success:
            raise self._refusal(answer, parsed)
        if isinstance(parsed, str) and parsed.lstrip().startswith("<"):
            raise self.failure("answered with a web page, so its address is not that of an API")
        return parsed

    def failure(self, what: str) -> ProviderError:
        return ProviderError(PROVIDER_FAILED, f"{self._title} {what}.")

    def without_key(self, link: object) -> str | None:
        """A link that is fit to hand to a caller."""
        is_web = isinstance(link, str) and link.startswith(("https://", "http://"))
        return str(link) if is_web and not any(secret in str(link) for secret in self._secrets) else None

    def _refusal(self, answer: "httpx2.Response", parsed: object) -> ProviderError:
        status, words = answer.status_code, _words(parsed)
        for secret in self._secrets:
            words = words.replace(secret, "[hidden]")
        words = " ".join(_ADDRESSES.sub("[hidden]", words).split())[:_LONGEST_MESSAGE]
        kind = _BY_STATUS.get(status, PROVIDER_REFUSED if answer.is_client_error else PROVIDER_FAILED)
        pause = answer.headers.get("retry-after", "")
        retry_after = int(pause) if re.fullmatch(r"[0-9]{1,6}", pause) else None
        message = (
            f"{self._title} answered {status}: {words}" if words else f"{self._title} answered {status}."
        )
        return ProviderError(kind, message.encode(errors="replace").decode(), status, retry_after)


def _words(said: object, depth: int = 0) -> str:
    """Providers nest their messages in several ways. What they quote of the request is left out."""
    if isinstance(said, dict) and depth < 4:
        return next(
            filter(
                None, (_words(said.get(name), depth + 1) for name in ("message", "detail", "msg", "error"))
            ),
            "",
        )
    if isinstance(said, list) and depth < 4:
        return "; ".join(filter(None, (_words(each, depth + 1) for each in said[:5])))
    return said if isinstance(said, str) else ""

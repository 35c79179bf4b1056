"""Defines errors and their stable codes. A feature declares its codes beside the code that raises them."""

from dataclasses import dataclass

CODES: dict[str, "ErrorCode"] = {}


@dataclass(frozen=True)
class ErrorCode:
    """One kind of refusal. Calling it makes the exception: `raise NOT_FOUND("No session …")`."""

    code: str
    status: int
    meaning: str
    retryable: bool = False

    def __post_init__(self) -> None:
        if CODES.setdefault(self.code, self) is not self:
            raise ValueError(f"The error code {self.code} is declared twice.")

    def __call__(
        self, message: str, *, param: str | None = None, retry_after: float | None = None
    ) -> "TabyardError":
        return TabyardError(self, message, param=param, retry_after=retry_after)


class TabyardError(Exception):
    """A failure whose message is fit for the caller to read, so it never holds a secret."""

    def __init__(
        self, kind: ErrorCode, message: str, *, param: str | None = None, retry_after: float | None = None
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.message = message
        self.param = param
        self.retry_after = retry_after


class SetupError(Exception):
    """The server cannot start as it is set up. The message tells the operator what to change."""


INVALID_REQUEST = ErrorCode("invalid_request", 400, "A field is missing, malformed or past its limit.")
UNKNOWN_FIELD = ErrorCode("unknown_field", 400, "The request has a field that the route does not take.")
NOT_AVAILABLE = ErrorCode("not_available", 400, "The named option is not offered. Retry without it.")
INVALID_LINK = ErrorCode("invalid_link", 401, "The address is wrong, has expired or was replaced.")
NOT_FOUND = ErrorCode("not_found", 404, "There is no such object in this project, or no such route.")
CONFLICT = ErrorCode("conflict", 409, "The request clashes with something that already exists.")
SESSION_ENDED = ErrorCode("session_ended", 409, "The session has ended, and the call needs its browser.")
TOO_LARGE = ErrorCode("too_large", 413, "A body, file or page is past its size limit.")
INTERNAL = ErrorCode("internal_error", 500, "A fault in the server. Its log has the details.")
NOT_SUPPORTED = ErrorCode("not_supported", 501, "The route belongs to a feature that is not offered.")
BROWSER_ERROR = ErrorCode("browser_error", 502, "The browser refused a command or did not answer it.")
NOT_SERVED_HERE = ErrorCode("not_served_here", 503, "A program that this browser needs is not installed.")
NO_CAPACITY = ErrorCode("no_capacity", 503, "No machine has room for another browser.", retryable=True)
SESSION_FAILED = ErrorCode("session_failed", 503, "The browser did not start.", retryable=True)
INTERRUPTED = ErrorCode(
    "interrupted", 503, "A change to the session, or a stopping server, cut the call off.", retryable=True
)
STORE_UNAVAILABLE = ErrorCode(
    "store_unavailable", 503, "The database or the blob store is away, or is full.", retryable=True
)
# Steel's SDKs repeat a 408, 409, 429 or 5xx if a proxy drops x-should-retry, and proxies repeat a 5xx.
OUTCOME_UNKNOWN = ErrorCode(
    "outcome_unknown", 424, "The call was cut off, and may have had its effect. Look before repeating it."
)

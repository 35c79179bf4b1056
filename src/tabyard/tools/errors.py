"""Declares the tools' error codes, and maps other errors to the codes that CrawlForge's clients know."""

from tabyard.core.errors import CODES, ErrorCode, TabyardError
from tabyard.page.agent.replies import Outcome

SESSION_NOT_FOUND = ErrorCode("session_not_found", 404, "The tools' session is unknown or has ended.")
SESSION_LIMIT = ErrorCode("session_limit", 409, "The key has as many tool sessions open as it may.")
RESULT_NOT_FOUND = ErrorCode("result_not_found", 404, "The result handle is unknown or has expired.")
JS_REFUSED = ErrorCode("js_execution_refused_remote", 403, "The operator has not allowed executeJavaScript.")
UNSUPPORTED_FORMAT = ErrorCode("unsupported_format", 400, "The scrape tool does not offer this format.")
TARGET_HTTP_ERROR = ErrorCode("target_http_error", 502, "The site answered the scrape with an HTTP error.")
DOWNLOAD_FAILED = ErrorCode("download_failed", 409, "The download broke off, or could not be stored.")
TOOL_ERROR = ErrorCode("tool_error", 502, "The browser could not do what the tool asked.")

# Where CrawlForge's clients know the same refusal by another name.
_RENAMED = {
    "invalid_request": (400, "VALIDATION_ERROR"),
    "unknown_field": (400, "VALIDATION_ERROR"),
    "invalid_name": (400, "VALIDATION_ERROR"),
    "not_available": (400, "VALIDATION_ERROR"),
    "address_blocked": (400, "VALIDATION_ERROR"),
    "unauthorized": (401, "INVALID_API_KEY"),
    "session_ended": (404, "SESSION_NOT_FOUND"),
    "selector_not_found": (422, "SELECTOR_NOT_FOUND"),
    "conversion_failed": (422, "EXTRACTION_FAILED"),
    "rate_limited": (429, "RATE_LIMIT_EXCEEDED"),
    "unreachable": (502, "FETCH_FAILED"),
    "navigation_failed": (502, "FETCH_FAILED"),
    "browser_error": (502, "TOOL_ERROR"),
    "not_served_here": (503, "TOOL_NOT_AVAILABLE"),
    "navigation_timeout": (504, "FETCH_TIMEOUT"),
}


def status_and_code(error: TabyardError) -> tuple[int, str]:
    return _RENAMED.get(error.kind.code, (error.kind.status, error.kind.code.upper()))


def as_refusal(failed: Outcome, param: str | None = None) -> TabyardError:
    """For an action that is the whole call, so that its failure is the call's."""
    return CODES.get(failed.code or "", TOOL_ERROR)(failed.error or "The action failed.", param=param)

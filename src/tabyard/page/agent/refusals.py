"""The error codes with which an action or a snapshot is refused."""

from tabyard.core.errors import ErrorCode

STALE_REF = ErrorCode("stale_ref", 409, "The ref no longer stands for what the snapshot showed.")
UNKNOWN_REF = ErrorCode("unknown_ref", 400, "No snapshot of this session gave that ref.")
SELECTOR_NOT_FOUND = ErrorCode("selector_not_found", 422, "Nothing on the page matches the selector.")
AMBIGUOUS_SELECTOR = ErrorCode("ambiguous_selector", 422, "Several visible elements match the selector.")
COVERED = ErrorCode("covered", 409, "Another element would take the click.")
NOT_ACTIONABLE = ErrorCode(
    "not_actionable", 409, "The target is hidden, disabled, or cannot take that action."
)
FOCUS_LOST = ErrorCode("focus_lost", 409, "The page moved the focus, so the rest of the text was not typed.")
TEXT_NOT_KEPT = ErrorCode(
    "text_not_kept", 409, "After a fill, the field holds something other than the text."
)
WAIT_TIMEOUT = ErrorCode("wait_timeout", 409, "What was waited for did not happen in time.")
DIALOG_OPEN = ErrorCode("dialog_open", 409, "A dialog is open, and must be answered first.")
NO_DIALOG = ErrorCode("no_dialog", 409, "No dialog or file chooser is open.")
TAB_NOT_FOUND = ErrorCode("tab_not_found", 404, "The tab does not exist, or has closed.")
SCRIPT_ERROR = ErrorCode("script_error", 422, "The script threw, or did not finish.")
PAGE_UNRESPONSIVE = ErrorCode(
    "page_unresponsive", 504, "The page is too busy to answer. Navigating frees it."
)

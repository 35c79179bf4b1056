"""What wraps every answer under /api/v1."""

from typing import Any

from pydantic import BaseModel, ConfigDict
from starlette.requests import HTTPConnection
from starlette.types import Scope

from tabyard.accounts.callers import UNAUTHORIZED
from tabyard.api.auth import presented_key
from tabyard.core.errors import TabyardError
from tabyard.tools.errors import status_and_code

ROOT = "/api/v1"
UNLIMITED_CREDITS = 2**31 - 1  # The SDKs insist on an integer.


class _Envelope(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


class ToolSuccess(_Envelope):
    success: bool = True
    """True whenever the tool ran. `data.success` says whether its actions did."""
    data: dict[str, Any]
    credits_used: int
    credits_remaining: int = UNLIMITED_CREDITS
    processing_time: int
    """In milliseconds."""
    warnings: list[str]


class ToolIssue(_Envelope):
    path: str
    code: str
    message: str


class ToolProblem(_Envelope):
    code: str
    message: str
    details: list[ToolIssue] | None = None
    """The field at fault, where there is one."""


class ToolFailure(_Envelope):
    """Every refusal under /api/v1 has this shape."""

    success: bool = False
    error: ToolProblem


def is_for_tools(scope: Scope) -> bool:
    return f"{scope['path']}/".startswith(f"{ROOT}/")


def failure(scope: Scope, error: TabyardError, message: str) -> tuple[int, ToolFailure]:
    status, code = status_and_code(error)
    if error.kind is UNAUTHORIZED and not presented_key(HTTPConnection(scope)):
        code = "MISSING_API_KEY"
    details = None
    if error.param:
        details = [ToolIssue(path=error.param, code=error.kind.code.upper(), message=message)]
    return status, ToolFailure(error=ToolProblem(code=code, message=message, details=details))

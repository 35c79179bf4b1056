"""Routes of Steel's API that are not offered. They say so, where a 404 would look like a wrong address."""

from fastapi import APIRouter

from tabyard.api.auth import Reader
from tabyard.core.errors import NOT_SUPPORTED

router = APIRouter(include_in_schema=False)


@router.api_route(
    "/v1/sessions/{session_id}/captchas{rest:path}", methods=["GET", "POST", "PUT", "PATCH", "DELETE"]
)
async def refuse_captchas(_: Reader) -> None:
    raise NOT_SUPPORTED("CAPTCHA solving is not available on this Tabyard.")

"""Routes of Steel's API that are not offered. They say so, where a 404 would look like a wrong address."""

from fastapi import APIRouter

from tabyard.api.auth import Reader
from tabyard.core.errors import NOT_SUPPORTED

router = APIRouter(include_in_schema=False)

_FEATURES = {
    "/v1/extensions": "Extensions are",
    "/v1/sessions/{session_id}/captchas": "CAPTCHA solving is",
    "/v1/sessions/{session_id}/hls": "Video recording is",
    "/v1/sessions/{session_id}/agent-traces": "Agent traces are",
    "/selenium": "Selenium is",
}


def _refuse(path: str, feature: str) -> None:
    async def refuse(_: Reader) -> None:
        raise NOT_SUPPORTED(f"{feature} not available on this Tabyard.")

    for route in (path, path + "/{rest:path}"):
        router.add_api_route(route, refuse, methods=["GET", "POST", "PUT", "PATCH", "DELETE"])


for _path, _feature in _FEATURES.items():
    _refuse(_path, _feature)

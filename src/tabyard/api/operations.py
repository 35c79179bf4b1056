"""Routes for whoever runs the server: health and metrics."""

import secrets

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from pydantic import BaseModel, Field
from starlette.responses import PlainTextResponse

from tabyard.api.auth import identify, presented_key
from tabyard.api.services import Served

router = APIRouter(tags=["Operations"])


class Health(BaseModel):
    warm: int = Field(description="Parked headless browsers.")
    not_kept: int | None = Field(
        None, description="How often this process has failed to store something since it started, if ever."
    )


@router.get("/healthz", response_model_exclude_none=True)
@router.head("/healthz", include_in_schema=False)
async def check_health(services: Served) -> Health:
    """Answers 200 while sessions can be made, and 503 while they cannot, as on a full disk."""
    return Health(warm=await services.warm(), not_kept=services.losses.count or None)


@router.get(
    "/metrics", response_class=PlainTextResponse, openapi_extra={"security": [{"bearer": ["operator"]}]}
)
async def read_metrics(request: Request, services: Served) -> Response:
    """Prometheus's text format. It needs an operator's key or `TABYARD_METRICS_TOKEN`."""
    token, presented = services.settings.metrics_token, presented_key(request) or ""
    expected = token.get_secret_value().strip() if token else ""
    if not (expected and secrets.compare_digest(presented.encode(), expected.encode())):
        (await identify(request)).require_operator()
    return Response(await request.app.state.metrics.render(services), media_type=CONTENT_TYPE_PLAIN_0_0_4)

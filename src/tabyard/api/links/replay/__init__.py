"""The replay page, which the dashboard embeds."""

from tabyard.api.links.replay.routes import router

__all__ = ["router"]

"""The live view."""

from tabyard.api.links.viewer.routes import router

__all__ = ["router"]

"""The live view: a page on which a person watches or controls a session."""

from tabyard.api.links.viewer.routes import router

__all__ = ["router"]

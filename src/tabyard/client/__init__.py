"""Calling a Tabyard server over HTTP. Nothing here imports the server."""

from tabyard.client._transport import ApiError, Transport

__all__ = ["ApiError", "Transport"]

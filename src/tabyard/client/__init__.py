"""Calling a Tabyard server over HTTP. Nothing here imports the server."""

from tabyard.client._transport import Transport
from tabyard.client._wire import ApiError

__all__ = ["ApiError", "Transport"]

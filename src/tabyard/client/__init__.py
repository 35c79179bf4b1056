"""Calling a Tabyard server over HTTP. Nothing here imports the server."""

from tabyard.client._async.browsers import AsyncBrowser
from tabyard.client._async.client import AsyncTabyard
from tabyard.client._bridge.bridge import Bridge
from tabyard.client._sync.browsers import Browser
from tabyard.client._sync.client import Tabyard
from tabyard.client._transport import Transport
from tabyard.client._wire import ApiError

__all__ = ["ApiError", "AsyncBrowser", "AsyncTabyard", "Bridge", "Browser", "Tabyard", "Transport"]

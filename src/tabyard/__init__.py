"""Tabyard: a self-hosted server that gives AI agents real Chrome browsers."""

from typing import TYPE_CHECKING

__all__ = ["ApiError", "AsyncTabyard", "Tabyard"]

if TYPE_CHECKING:
    from tabyard.client import ApiError, AsyncTabyard, Tabyard
else:

    def __getattr__(name: str) -> object:
        # Every process of the server imports this package too, and has no use for the client.
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        import tabyard.client

        return getattr(tabyard.client, name)

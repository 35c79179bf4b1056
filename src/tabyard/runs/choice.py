"""Reads from the settings which language model runs use."""

import os
from dataclasses import dataclass, field
from importlib.util import find_spec

from tabyard.core.settings import Settings

_PROVIDERS = ("anthropic", "openai")
_NO_KEY = "no-key-is-set"  # The SDKs insist on one, and a local endpoint needs none.


@dataclass(frozen=True)
class ModelChoice:
    provider: str
    name: str
    url: str | None
    key: str = field(repr=False)

    @classmethod
    def of(cls, settings: Settings) -> "ModelChoice":
        provider, _, name = (settings.model or "").partition(":")
        if settings.model_api_key:
            key = settings.model_api_key.get_secret_value().strip()
        else:
            # A vendor's own key must not go to some other endpoint.
            key = _NO_KEY if settings.model_url else os.environ.get(f"{provider.upper()}_API_KEY", "").strip()
        return cls(provider, name, settings.model_url, key)

    def fault(self) -> str | None:
        """Why it cannot be used, and how to put that right."""
        if self.provider not in _PROVIDERS or not self.name:
            return (
                "Runs need a model. Start the server with TABYARD_MODEL (anthropic:NAME or openai:NAME) "
                "and TABYARD_MODEL_API_KEY. For a compatible endpoint, set TABYARD_MODEL_URL too."
            )
        if not (find_spec("pydantic_ai") and find_spec(self.provider)):
            return "Runs need the agent extra. Run `pip install '.[agent]'` in Tabyard's source, and restart."
        if not self.key:
            return "The model needs a key. Start the server with TABYARD_MODEL_API_KEY set."
        return None

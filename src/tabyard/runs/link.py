"""Reaches the model through pydantic-ai, and puts its failures in words.

It is slow to import, so load it on first use, in a thread.
"""

import re
import warnings

from pydantic_ai import exceptions as errors
from pydantic_ai.direct import model_request
from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.tools import ToolDefinition

from tabyard.runs.choice import ModelChoice

LARGER_CONTEXT = "Give it 64,000 tokens, as OLLAMA_CONTEXT_LENGTH=64000 does for Ollama."

_REQUEST_SECONDS = 180
_REPLY_TOKENS = 8192
_QUOTED_CHARS = 300
# These reason unless told not to, and Chat Completions then takes no tools.
_NEEDS_RESPONSES = re.compile(r"gpt-(5\.[6-9]|[6-9])")
# The first that fits is the cause.
_CAUSES: dict[type[errors.AgentRunError], str] = {
    errors.ModelQuotaExceededError: "The model's account has no credit or quota left",
    errors.ModelRateLimitError: "The model's rate limit was reached",
    errors.ModelOverloadedError: "The model was overloaded",
    errors.ModelUnavailableError: "The model was unavailable",
    errors.ModelServerError: "The model's server failed",
    errors.ModelTimeoutError: f"The model did not answer within {_REQUEST_SECONDS} s",
    errors.ModelConnectionError: "The model's server could not be reached",
    errors.ModelEmptyResponseError: "The model's server sent an empty answer",
    errors.ModelAuthenticationError: "The model's server refused the key in TABYARD_MODEL_API_KEY",
    errors.ModelNotFoundError: "TABYARD_MODEL or TABYARD_MODEL_URL names a model that was not found",
    errors.ModelContextWindowExceededError: "The model's context is too small for the task and one page",
    errors.ModelAPIError: "The model's server did not take the request",
}
_UNREADABLE = "What TABYARD_MODEL_URL answered is not a model's reply"
_PASSING = (
    errors.ModelRateLimitError,
    errors.ModelUnavailableError,
    errors.ModelServerError,
    errors.ModelConnectionError,
    errors.ModelEmptyResponseError,
)


class ModelFailure(Exception):
    """A request that brought no reply. Its text is for the run's caller."""

    def __init__(self, error: errors.AgentRunError, key: str) -> None:
        super().__init__(_in_words(error, key))
        self.may_pass = isinstance(error, _PASSING)
        self.unanswered = isinstance(error, errors.ModelConnectionError | errors.ModelEmptyResponseError)
        self.too_long = isinstance(error, errors.ModelContextWindowExceededError)
        self.retry_after = error.retry_after if isinstance(error, errors.ModelAPIError) else None


class Link:
    """The operator's model. All runs share its connections."""

    def __init__(self, choice: ModelChoice) -> None:
        self._key = choice.key
        self._model = _anthropic(choice) if choice.provider == "anthropic" else _openai(choice)

    async def ask(self, messages: list[ModelMessage], tools: list[ToolDefinition]) -> ModelResponse:
        """Asks once. The SDKs' own retries are off, since only the run knows how much time it has."""
        parameters = ModelRequestParameters(function_tools=tools)
        try:
            return await model_request(self._model, messages, model_request_parameters=parameters)
        except errors.AgentRunError as error:
            raise ModelFailure(error, self._key) from None


def _in_words(error: errors.AgentRunError, key: str) -> str:
    if isinstance(error, errors.ModelInvalidResponseError):
        return f"{_UNREADABLE}."
    words = next((cause for kind, cause in _CAUSES.items() if isinstance(error, kind)), _UNREADABLE)
    if not isinstance(error, errors.ModelHTTPError):
        return f"{words}."
    words += f" (HTTP {error.status_code})."
    if isinstance(error, errors.ModelContextWindowExceededError):
        return f"{words} {LARGER_CONTEXT}"
    # Other answers may quote the operator's key or account, which are not a caller's business.
    is_about_the_request = error.status_code in (400, 404, 413, 422)
    if is_about_the_request and error.body and not isinstance(error, errors.ModelQuotaExceededError):
        words += f" It said: {_message_in(error.body).replace(key, '…')[:_QUOTED_CHARS]}"
    return words


def _message_in(body: object) -> str:
    while isinstance(body, dict) and (inner := body.get("error") or body.get("message")):
        body = inner
    return " ".join(str(body).split())


def _anthropic(choice: ModelChoice) -> Model:
    from pydantic_ai.models.anthropic import (
        AnthropicModel,
        AnthropicModelSettings,
        AnthropicStaleThinkingBlockWarning,
    )
    from pydantic_ai.profiles.anthropic import AnthropicModelProfile
    from pydantic_ai.providers.anthropic import AnthropicProvider

    provider = AnthropicProvider(api_key=choice.key, base_url=choice.url)
    provider.client.max_retries = 0
    _ = provider.client.beta.messages  # The SDKs import most of themselves on first touch.
    settings = AnthropicModelSettings(
        timeout=_REQUEST_SECONDS, max_tokens=_REPLY_TOKENS, anthropic_cache_instructions=True
    )
    # Dropping an old page edits the history, and newer models then refuse the thinking that followed it.
    # This has that refusal answered by asking the API to drop such thinking, whatever the model's name.
    profile = AnthropicModelProfile(anthropic_binds_thinking_blocks=True)
    warnings.simplefilter("ignore", AnthropicStaleThinkingBlockWarning)
    return AnthropicModel(choice.name, provider=provider, settings=settings, profile=profile)


def _openai(choice: ModelChoice) -> Model:
    from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel, OpenAIResponsesModelSettings
    from pydantic_ai.profiles.openai import OpenAIModelProfile
    from pydantic_ai.providers.openai import OpenAIProvider

    provider = OpenAIProvider(api_key=choice.key, base_url=choice.url)
    provider.client.max_retries = 0
    reasons = bool(_NEEDS_RESPONSES.match(choice.name))
    if choice.url and not reasons:  # Few compatible servers speak anything else.
        _ = provider.client.chat.completions
        return OpenAIChatModel(choice.name, provider=provider, settings={"timeout": _REQUEST_SECONDS})
    _ = provider.client.responses
    # The Responses API would otherwise keep the text of signed-in pages.
    settings = OpenAIResponsesModelSettings(timeout=_REQUEST_SECONDS, openai_store=False)
    profile = OpenAIModelProfile(openai_supports_encrypted_reasoning_content=True) if reasons else None
    return OpenAIResponsesModel(choice.name, provider=provider, settings=settings, profile=profile)

"""Talks to the model through pydantic-ai. It is slow to import, so load it on first use, in a thread."""

from dataclasses import dataclass
from typing import Any

from pydantic_ai.direct import model_request
from pydantic_ai.exceptions import AgentRunError, ModelHTTPError
from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelRequestPart,
    ModelResponse,
    SystemPromptPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.tools import ToolDefinition

from tabyard.runs.choice import ModelChoice
from tabyard.runs.model import Ending, RunEndReason
from tabyard.runs.moves import MOVES

_PAGE_CHARS = 20_000
_DROPPED = "(An older page was here.)"
_REQUEST_SECONDS = 180
_REPLY_TOKENS = 8192


@dataclass(frozen=True)
class _Said:
    text: str
    page: str
    call: ToolCallPart | None


class Link:
    """The operator's model. All runs share its connections."""

    def __init__(self, choice: ModelChoice) -> None:
        self._key = choice.key
        self._model = _connect(choice)

    async def ask(self, messages: list[ModelMessage], tools: list[ToolDefinition]) -> ModelResponse:
        parameters = ModelRequestParameters(function_tools=tools)
        try:
            return await model_request(self._model, messages, model_request_parameters=parameters)
        except ModelHTTPError as error:
            # A refusal of the operator's key may quote it, and the rest is not a tenant's business.
            told = error.status_code in (400, 404, 413, 422) and error.body
            why = f": {str(error.body).replace(self._key, '…')[:300]}" if told else "."
            raise Ending(
                RunEndReason.MODEL_ERROR, f"The model answered HTTP {error.status_code}{why}"
            ) from None
        except AgentRunError as error:
            message = f"The model gave no usable answer ({type(error).__name__})."
            raise Ending(RunEndReason.MODEL_ERROR, message) from None


class Conversation:
    def __init__(self, link: Link, instructions: str, finish_schema: dict[str, Any] | None) -> None:
        self._link = link
        self._instructions = instructions
        self._history: list[_Said | ModelResponse] = []
        self._tools = [_definition(name, finish_schema if name == "finish" else None) for name in MOVES]

    def tell(self, text: str, page: str = "", call: ToolCallPart | None = None) -> None:
        """`page` stays in the conversation only while it is among the newest."""
        self._history.append(_Said(text, page, call))

    async def ask(self) -> ModelResponse:
        response = await self._link.ask(self._messages(), self._tools)
        if response.parts:
            self._history.append(response)
        return response

    def _messages(self) -> list[ModelMessage]:
        sizes = [len(entry.page) if isinstance(entry, _Said) else 0 for entry in self._history]
        messages: list[ModelMessage] = []
        parts: list[ModelRequestPart] = [SystemPromptPart(self._instructions)]
        for position, entry in enumerate(self._history):
            if isinstance(entry, ModelResponse):
                messages += [ModelRequest(parts), entry]
                parts = []
                continue
            newer = sum(sizes[position + 1 :])
            stale = entry.page and newer and newer + len(entry.page) > _PAGE_CHARS
            text = (
                f"{entry.text}\n{_DROPPED if stale else entry.page}".strip().encode(errors="replace").decode()
            )
            call = entry.call
            parts.append(
                ToolReturnPart(call.tool_name, text, call.tool_call_id) if call else UserPromptPart(text)
            )
        return [*messages, ModelRequest(parts)]


def _definition(name: str, schema: dict[str, Any] | None) -> ToolDefinition:
    own = MOVES[name].model_json_schema()
    description = own.pop("description")
    return ToolDefinition(
        name=name, description=description, parameters_json_schema=schema or own, strict=False
    )


def _connect(choice: ModelChoice) -> Model:
    if choice.provider == "anthropic":
        from pydantic_ai.models.anthropic import AnthropicModel, AnthropicModelSettings
        from pydantic_ai.providers.anthropic import AnthropicProvider

        anthropic = AnthropicProvider(api_key=choice.key, base_url=choice.url)
        _ = anthropic.client.beta.messages  # The SDKs import most of themselves on first touch.
        settings = AnthropicModelSettings(
            timeout=_REQUEST_SECONDS, max_tokens=_REPLY_TOKENS, anthropic_cache_instructions=True
        )
        return AnthropicModel(choice.name, provider=anthropic, settings=settings)

    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    openai = OpenAIProvider(api_key=choice.key, base_url=choice.url)
    _ = openai.client.chat.completions
    return OpenAIChatModel(choice.name, provider=openai, settings={"timeout": _REQUEST_SECONDS})

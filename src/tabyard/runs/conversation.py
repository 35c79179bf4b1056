"""A run's conversation with the model: what stays in it, and when a request is sent again."""

import asyncio
import itertools
import random
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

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
from pydantic_ai.tools import ToolDefinition

from tabyard.runs.link import LARGER_CONTEXT, Link, ModelFailure
from tabyard.runs.model import Ending, RunEndReason
from tabyard.runs.moves import MOVES

_PAGE_CHARS = 20_000
_DROPPED = "(An older page was here.)"
_FIRST_PAUSE_SECONDS = 0.5
_LONGEST_PAUSE_SECONDS = 30
_TRIES_TO_REACH = 4
# Prose has four or five characters to a token, and snapshots have fewer.
_MOST_CHARS_A_TOKEN = 8
_TELLING_CHARS = 2000
_SMALLEST_CONTEXT = 1000
_SMALL_CONTEXT = (
    f"The model's context is too small for this run, so it sees only the newest page. {LARGER_CONTEXT}"
)


@dataclass(frozen=True)
class _Said:
    text: str
    page: str
    call: ToolCallPart | None


class Conversation:
    def __init__(
        self,
        link: Link,
        instructions: str,
        finish_schema: dict[str, Any] | None,
        warn: Callable[[str], Awaitable[None]],
    ) -> None:
        self.failure: ModelFailure | None = None
        """Why the request under way is being repeated."""
        self._link = link
        self._instructions = instructions
        self._warn = warn
        self._history: list[_Said | ModelResponse] = []
        self._page_chars = _PAGE_CHARS
        self._has_answered = False
        self._sent: list[str] = []
        self._tokens_read = 0
        self._tools = [_definition(name, finish_schema if name == "finish" else None) for name in MOVES]

    def tell(self, text: str, page: str = "", call: ToolCallPart | None = None) -> None:
        """Adds a message for the model.

        `page` stays in the conversation only while it is among the newest.
        """
        self._history.append(_Said(text, page, call))

    async def ask(self) -> ModelResponse:
        """Waits out a failure that may pass for as long as it takes. The run's deadline cancels it."""
        pause = _FIRST_PAUSE_SECONDS
        for tries in itertools.count(1):
            messages = self._messages()
            try:
                response = await self._link.ask(messages, self._tools)
                break
            except ModelFailure as failure:
                self.failure = failure
                if failure.too_long and self._page_chars:
                    await self._keep_one_page()
                    continue
                # A server that has never answered is more likely a wrong address than an outage.
                is_absent = failure.unanswered and not self._has_answered and tries >= _TRIES_TO_REACH
                if is_absent or not failure.may_pass:
                    raise Ending(RunEndReason.MODEL_ERROR, str(failure)) from None
                self._has_answered |= not failure.unanswered
                await self._warn(f"{failure} The run waited, and asked again.")
                await asyncio.sleep(max(failure.retry_after or 0, pause * random.uniform(0.75, 1.25)))
                pause = min(pause * 2, _LONGEST_PAUSE_SECONDS)
        self.failure, self._has_answered = None, True
        if self._was_cut(messages, response.usage.input_tokens):
            await self._keep_one_page()
        if response.parts:
            self._history.append(response)
        return response

    async def _keep_one_page(self) -> None:
        self._page_chars = 0
        await self._warn(_SMALL_CONTEXT)

    def _was_cut(self, messages: list[ModelMessage], tokens_read: int) -> bool:
        """Ollama drops the oldest messages with no error. Only its count of tokens gives that away."""
        sent = [
            " ".join(str(part.content).split())
            for message in messages
            for part in message.parts
            if isinstance(part, SystemPromptPart | UserPromptPart | ToolReturnPart)
        ]
        # Where only additions were made, they alone are compared with the tokens that they added.
        only_grew = sent[: len(self._sent)] == self._sent
        chars = sum(map(len, sent[len(self._sent) :] if only_grew else sent))
        tokens = tokens_read - self._tokens_read if only_grew else tokens_read
        self._sent, self._tokens_read = sent, tokens_read
        is_telling = tokens_read >= _SMALLEST_CONTEXT and chars >= _TELLING_CHARS
        return is_telling and tokens < chars / _MOST_CHARS_A_TOKEN

    def _messages(self) -> list[ModelMessage]:
        sizes = [len(entry.page) if isinstance(entry, _Said) else 0 for entry in self._history]
        messages: list[ModelMessage] = []
        parts: list[ModelRequestPart] = [SystemPromptPart(_whole(self._instructions))]
        for position, entry in enumerate(self._history):
            if isinstance(entry, ModelResponse):
                messages += [ModelRequest(parts), entry]
                parts = []
                continue
            newer = sum(sizes[position + 1 :])
            stale = entry.page and newer and newer + len(entry.page) > self._page_chars
            text = _whole(f"{entry.text}\n{_DROPPED if stale else entry.page}".strip())
            call = entry.call
            parts.append(
                ToolReturnPart(call.tool_name, text, call.tool_call_id) if call else UserPromptPart(text)
            )
        return [*messages, ModelRequest(parts)]


def _whole(text: str) -> str:
    """A page or a caller may write half a character, which no request could carry."""
    return text.encode(errors="replace").decode()


def _definition(name: str, schema: dict[str, Any] | None) -> ToolDefinition:
    own = MOVES[name].model_json_schema()
    description = own.pop("description")
    del own["title"]
    for each in own["properties"].values():
        each.pop("title", None)
    if schema:
        own |= schema | {"properties": own["properties"] | schema["properties"], "required": own["required"]}
    return ToolDefinition(name=name, description=description, parameters_json_schema=own, strict=False)

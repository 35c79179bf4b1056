"""Stores a tool's answer under its idempotency key, and gives it again."""

import asyncio
import dataclasses
import json
from collections.abc import Awaitable, Callable, Mapping

from tabyard.accounts.callers import Caller, Scope
from tabyard.core.effects import Effects, guard_effects
from tabyard.core.errors import CODES, INVALID_REQUEST, OUTCOME_UNKNOWN, TabyardError
from tabyard.sessions.idempotency import Answer, Idempotency
from tabyard.tools.answers import LINK, NO_LINK, PICTURES, Data, ToolResult
from tabyard.tools.excerpts import preview
from tabyard.tools.results import Results

_FORMAT = 1
_LONGEST_KEY = 255
_ROW_BYTES = 32_000
_PREVIEW_CHARS = 2000
_SHORTENED = (
    "The first answer is no longer stored whole, so this is only its start. The call was not repeated."
)


class Replays:
    def __init__(self, idempotency: Idempotency, results: Results) -> None:
        self._idempotency = idempotency
        self._results = results

    async def once(
        self,
        caller: Caller,
        key: str,
        request: Mapping[str, object],
        work: Callable[[Effects], Awaitable[ToolResult]],
        session_id: str | None,
    ) -> ToolResult:
        """The result of `work`, or the first call's. A refusal before any effect leaves the key unused."""
        if not (0 < len(key) <= _LONGEST_KEY and key.isascii() and key.isprintable()):
            message = f"An Idempotency-Key should be 1 to {_LONGEST_KEY} printable ASCII characters."
            raise INVALID_REQUEST(message, param="Idempotency-Key")
        own: ToolResult | None = None

        async def act() -> Answer:
            nonlocal own
            effects = Effects()
            try:
                with guard_effects(effects):
                    own = await work(effects)
                    return await self._stored(caller.project_id, session_id or own.data.get("sessionId"), own)
            except TabyardError as error:
                if not effects.begun:
                    raise
                refusal = _encoded(refusal=error.kind.code, message=error.message, param=error.param)
                return Answer(refusal, session_id)

        stored = await self._idempotency.once(caller.project_id, key, request, act, unrepeatable=True)
        return own or await self._replayed(caller, json.loads(stored))

    async def _stored(self, project_id: str, session_id: str | None, result: ToolResult) -> Answer:
        """A large answer is kept like a long result, and the key's row holds only its start."""
        rest = {"credits": result.credits, "warnings": result.warnings}
        if len(whole := await asyncio.to_thread(_encoded, data=result.data, **rest)) <= _ROW_BYTES:
            return Answer(whole, session_id)
        kept = await self._results.keep(project_id, session_id, result.data)
        text = {name: value for name, value in result.data.items() if name not in PICTURES}
        start = await asyncio.to_thread(preview, text, {}, _PREVIEW_CHARS)
        return Answer(_encoded(data=start, handle=kept.handle, **rest), session_id)

    async def _replayed(self, caller: Caller, first: Data) -> ToolResult:
        if first["version"] != _FORMAT:
            raise OUTCOME_UNKNOWN("A newer Tabyard answered the first call with this Idempotency-Key.")
        if "refusal" in first:
            raise CODES.get(first["refusal"], OUTCOME_UNKNOWN)(first["message"], param=first["param"])
        result = ToolResult(first["data"], first["credits"], first["warnings"], replayed=True)
        if "handle" in first:
            try:
                whole = await self._results.get(caller.project_id, first["handle"])
                result = dataclasses.replace(result, data=whole)
            except TabyardError:
                result.warnings.append(_SHORTENED)
        if result.data.get(LINK) and not caller.can(Scope.URL):
            result.data[LINK] = None
            result.warnings.append(NO_LINK)
        return result


def _encoded(**fields: object) -> bytes:
    return json.dumps({"version": _FORMAT, **fields}).encode()

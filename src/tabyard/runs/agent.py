"""The loop: ask the model, carry out its calls, and tell it what came of them."""

import asyncio
import contextlib
import json
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from tabyard.core.errors import TabyardError
from tabyard.runs import moves
from tabyard.runs.browsing import Browsing, Sight
from tabyard.runs.model import Ending, RunEndReason, RunStatus, RunUsage
from tabyard.runs.prompts import Prompts
from tabyard.runs.records import RunRecords

if TYPE_CHECKING:
    from pydantic_ai.messages import ToolCallPart

    from tabyard.runs.conversation import Conversation
    from tabyard.runs.output import OutputSchema

_SUMMARY_CHARS = 300
_TEXT_CHARS = 4000
KEY_REVOKED = "The key that started the run was revoked, or has expired."


@dataclass(frozen=True)
class Terms:
    max_steps: int
    seconds: int
    schema: "OutputSchema | None"


class Agent:
    def __init__(
        self,
        run_id: str,
        terms: Terms,
        prompts: Prompts,
        conversation: "Conversation",
        browsing: Browsing,
        records: RunRecords,
    ) -> None:
        self._run_id = run_id
        self._terms = terms
        self._prompts = prompts
        self._conversation = conversation
        self._browsing = browsing
        self._records = records
        self._clock = asyncio.timeout(terms.seconds)
        self._steps = 0
        self._thought: str | None = None

    async def work(self, opening: str) -> Ending:
        try:
            async with self._clock:
                self._conversation.tell(
                    f"{opening}\n\nThe browser shows:", self._data(await self._browsing.look())
                )
                while True:
                    await self._take_turn()
        except Ending as ending:
            return ending
        except TimeoutError:
            if not self._clock.expired():
                raise
            return Ending(RunEndReason.TIMEOUT, f"The task was not done within {self._terms.seconds} s.")

    async def _take_turn(self) -> None:
        await self._check_may_go_on()
        response = await self._conversation.ask()
        usage = RunUsage(response.usage.input_tokens, response.usage.output_tokens, 1)
        await self._records.add_usage(self._run_id, usage)
        text = (response.text or "").strip()
        if not response.tool_calls:
            await self._take_as_answer(text, cut_short=response.finish_reason == "length")
            return
        self._thought, failed = text[:_TEXT_CHARS], False
        for call in response.tool_calls:
            if failed:
                self._conversation.tell("Not tried, since an earlier call failed.", call=call)
                continue
            await self._check_may_go_on()
            sight = await self._carry_out(call)
            failed = sight.error is not None
            self._conversation.tell("It failed." if failed else "Done.", self._data(sight), call)

    async def _check_may_go_on(self) -> None:
        if not await self._records.permitted([self._run_id]):
            raise Ending(RunEndReason.KEY_REVOKED, KEY_REVOKED)  # If it has ended, that ending stands.
        if self._steps >= self._terms.max_steps:
            raise Ending(RunEndReason.MAX_STEPS, f"The task was not done in {self._terms.max_steps} steps.")

    async def _take_as_answer(self, text: str, *, cut_short: bool) -> None:
        """Models often just say the answer instead of calling finish. As a first reply, it is queried."""
        if text and self._steps and not cut_short and not self._terms.schema:
            await self._finish(text)
        await self._record("message", text or "The model said nothing.", {})
        self._conversation.tell("Call a tool. If the task is done, call finish with the result.")

    async def _carry_out(self, call: "ToolCallPart") -> Sight:
        try:
            move = _parse(call)
        except ValueError as error:
            await self._record("invalid_call", f"Call {call.tool_name}", {}, str(error))
            return Sight(error=str(error))
        summary, arguments = move.summary(), move.model_dump(exclude_none=True)
        if isinstance(move, moves.OnElement):
            summary = summary.replace(move.selector, self._browsing.name_of(move.selector), 1)
        match move:
            case moves.PageAction():
                sight = await self._browsing.act(move.actions())
            case moves.Snapshot():
                sight = await self._browsing.look(move.query, move.cursor)
            case moves.Read():
                sight = await self._browsing.read(move.offset)
            case moves.Handoff():
                await self._record("handoff", summary, arguments)
                return await self._hand_over(move.reason)
            case moves.GiveUp():
                await self._record("give_up", summary, arguments)
                raise Ending(RunEndReason.GAVE_UP, f"The agent gave up: {move.reason[:_TEXT_CHARS]}")
            case _:
                sight = await self._finish(move.model_dump()["result"])
        await self._record(call.tool_name, summary, arguments, sight.error)
        return sight

    async def _finish(self, result: Any) -> Sight:
        """Returns only if the result will not do."""
        if schema := self._terms.schema:
            complaint = await schema.complaint(result)
            if complaint and isinstance(result, str):
                with contextlib.suppress(ValueError):  # Some models write an argument's JSON as a string.
                    result = json.loads(result)
                    complaint = await schema.complaint(result)
            if complaint:
                return Sight(error=f"The result does not fit its schema. {complaint}")
        elif not isinstance(result, str):
            result = json.dumps(result, ensure_ascii=False)
        await self._record("finish", "Finish", {})
        raise Ending(RunEndReason.FINISHED, result=result)

    async def _hand_over(self, reason: str) -> Sight:
        try:
            state = (await self._browsing.call("handoff", reason=reason))["handoffState"]
        except TabyardError as error:
            return Sight(error=error.message)
        # The person's time is bounded by the handoff, and is not the agent's.
        loop = asyncio.get_running_loop()
        left = (self._clock.when() or 0) - loop.time()
        self._clock.reschedule(None)
        await self._records.set_status(self._run_id, RunStatus.WAITING)
        while state == "pending":
            state = (await self._browsing.call("wait_handoff"))["handoffState"]
        if state == "expired":
            raise Ending(RunEndReason.HANDOFF_EXPIRED, "Nobody took over in time.")
        await self._records.set_status(self._run_id, RunStatus.RUNNING)
        self._clock.reschedule(loop.time() + left)
        seen = await self._browsing.look()
        return seen if state == "done" else Sight(seen.page, "The handoff was cancelled.")

    async def _record(
        self, kind: str, summary: str, arguments: dict[str, Any], error: str | None = None
    ) -> None:
        detail = {"arguments": arguments, "thought": self._thought, "url": self._browsing.url, "error": error}
        summary = " ".join(summary.split())[:_SUMMARY_CHARS] + (" (failed)" if error else "")
        self._steps, self._thought = self._steps + 1, None
        await self._records.add_step(self._run_id, kind, summary, {k: v for k, v in detail.items() if v})

    def _data(self, sight: Sight) -> str:
        """An error may quote the page too."""
        return self._prompts.as_data(
            f"error: {sight.error}\n{sight.page}".strip() if sight.error else sight.page
        )


def _parse(call: "ToolCallPart") -> moves.Move:
    if call.tool_name not in moves.MOVES:
        raise ValueError(f"There is no such tool. The tools are {', '.join(moves.MOVES)}.")
    move = moves.MOVES[call.tool_name]
    try:
        return move.model_validate_json(
            call.args if call.args and isinstance(call.args, str) else json.dumps(call.args or {})
        )
    except ValidationError as error:
        complaints = [
            f"{'.'.join(map(str, each['loc'])) or 'arguments'}: {each['msg']}" for each in error.errors()
        ]
        raise ValueError("; ".join(complaints)) from None

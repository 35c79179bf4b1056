"""Runs the agent's loop: asks the model, carries out its calls, and tells it what came of them."""

import asyncio
import contextlib
import json
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

from pydantic import ValidationError

from tabyard.core.errors import TabyardError
from tabyard.runs import moves
from tabyard.runs.browsing import Browsing, Observation
from tabyard.runs.model import Ending, RunEndReason, RunStatus, RunUsage
from tabyard.runs.prompts import Prompts
from tabyard.runs.records import RunRecords
from tabyard.usage.admission import BUDGET_EXCEEDED
from tabyard.usage.meters import Account

if TYPE_CHECKING:
    from pydantic_ai.messages import ModelResponse, ToolCallPart

    from tabyard.runs.conversation import Conversation
    from tabyard.runs.output import OutputSchema

T = TypeVar("T")

_OUTAGE_SECONDS = 120
_CUT_OFF = "It was cut off, and may or may not have taken effect. Check the page before you repeat it."
_SUMMARY_CHARS = 300
_TEXT_CHARS = 4000
_MOST_USELESS_REPLIES = 5
KEY_REVOKED = "The key that started the run was revoked, or has expired."


@dataclass(frozen=True)
class RunLimits:
    max_steps: int
    seconds: int
    schema: "OutputSchema | None"


class Agent:
    def __init__(
        self,
        run_id: str,
        account: Account,
        limits: RunLimits,
        prompts: Prompts,
        conversation: "Conversation",
        browsing: Browsing,
        records: RunRecords,
    ) -> None:
        self._run_id = run_id
        self._account = account
        self._limits = limits
        self._prompts = prompts
        self._conversation = conversation
        self._browsing = browsing
        self._records = records
        self._clock = asyncio.timeout(limits.seconds)
        self._steps = 0
        self._thought: str | None = None
        self._plain_answer: str | None = None
        self._useless_replies = 0
        self._has_used_a_tool = False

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
            if failure := self._conversation.failure:
                tried = f"It was asked again until the run's {self._limits.seconds} s were up."
                return Ending(RunEndReason.MODEL_ERROR, f"{failure} {tried}")
            return Ending(RunEndReason.TIMEOUT, f"The task was not done within {self._limits.seconds} s.")

    async def _take_turn(self) -> None:
        response = await self._ask()
        text = (response.text or "").strip()
        if not response.tool_calls:
            await self._take_as_answer(text, cut_short=response.finish_reason == "length")
            return
        thought = "\n".join(filter(None, (self._plain_answer, text)))
        self._thought, self._plain_answer, failed = thought[:_TEXT_CHARS], None, False
        for call in response.tool_calls:
            if failed:
                self._conversation.tell("Not tried, since an earlier call failed.", call=call)
                continue
            await self._check_may_go_on()
            observation = await self._carry_out(call)
            failed = observation.error is not None
            verdict = _CUT_OFF if observation.cut_off else "It failed." if failed else "Done."
            self._conversation.tell(verdict, self._data(observation), call)

    async def _ask(self) -> "ModelResponse":
        await self._check_may_go_on()
        if self._useless_replies >= _MOST_USELESS_REPLIES:
            why = f"The model made no usable tool call in {self._useless_replies} replies in a row."
            raise Ending(RunEndReason.MODEL_ERROR, f"{why} Runs need a model that can call tools.")
        try:
            await _patiently(lambda: self._records.require_budget(self._account))
        except TabyardError as error:
            if error.kind is BUDGET_EXCEEDED:
                raise Ending(RunEndReason.BUDGET_EXCEEDED, error.message) from None
            raise
        response = await self._conversation.ask()
        usage = RunUsage(response.usage.input_tokens, response.usage.output_tokens, 1)
        await self._records.add_usage(self._run_id, self._account, usage)
        if response.finish_reason == "content_filter":
            said = (response.provider_details or {}).get("refusal") or response.text
            why = f" It said: {said[:_TEXT_CHARS]}" if said else " It gave no reason."
            raise Ending(RunEndReason.MODEL_ERROR, f"The model refused to go on with this task.{why}")
        self._useless_replies += 1  # Until one of its calls turns out to be valid.
        return response

    async def _check_may_go_on(self) -> None:
        if not await _patiently(lambda: self._records.permitted([self._run_id])):
            raise Ending(RunEndReason.KEY_REVOKED, KEY_REVOKED)  # If it has ended, that ending stands.
        if self._steps >= self._limits.max_steps:
            raise Ending(RunEndReason.MAX_STEPS, f"The task was not done in {self._limits.max_steps} steps.")

    async def _take_as_answer(self, text: str, *, cut_short: bool) -> None:
        """Models often just say the answer instead of calling finish. They are asked once if it is done."""
        is_answer = bool(text) and not cut_short and not self._limits.schema
        if is_answer and self._plain_answer:
            await self._record("finish", "Stop without saying that the task is done", {})
            # Nothing was done by a model that neither used the browser nor says otherwise.
            task_done = None if self._has_used_a_tool else False
            raise Ending(RunEndReason.FINISHED, result=self._plain_answer, task_done=task_done)
        if is_answer:
            self._plain_answer = text
        else:
            await self._record("message", text or "The model said nothing.", {})
        self._conversation.tell(
            "Call a tool. To end, call finish with the result and whether the task is done."
        )

    async def _carry_out(self, call: "ToolCallPart") -> Observation:
        try:
            move = _parse(call)
        except ValueError as error:
            await self._record("invalid_call", f"Call {call.tool_name}", {}, str(error))
            return Observation(error=str(error))
        self._useless_replies, self._has_used_a_tool = 0, True
        summary = self._browsing.with_names(move.summary())
        arguments = move.model_dump(exclude_none=True)
        match move:
            case moves.Reading():
                observation = await self._browsing.read_part(move.actions())
            case moves.PageAction():
                try:
                    observation = await self._browsing.act(move.actions())
                except Ending as ending:  # The action may have run before its browser ended.
                    await self._record(call.tool_name, summary, arguments, ending.error)
                    raise
            case moves.Snapshot():
                observation = await self._browsing.look(move.query, move.cursor)
            case moves.Read():
                observation = await self._browsing.read(move.offset)
            case moves.Handoff():
                await self._record("handoff", summary, arguments)
                return await self._hand_over(move.reason)
            case moves.GiveUp():
                await self._give_up(move.reason)
            case moves.Finish(done=False):
                await self._give_up(_as_text(move.result))
            case _:
                observation = await self._finish(move.model_dump()["result"])
        await self._record(call.tool_name, summary, arguments, observation.error)
        return observation

    async def _give_up(self, reason: str) -> NoReturn:
        await self._record("give_up", f"Give up: {reason}", {"reason": reason})
        raise Ending(RunEndReason.GAVE_UP, f"The agent gave up: {reason[:_TEXT_CHARS]}", task_done=False)

    async def _finish(self, result: Any) -> Observation:
        """Returns only if the result will not do."""
        if schema := self._limits.schema:
            complaint = await schema.complaint(result)
            if complaint and isinstance(result, str):
                with contextlib.suppress(ValueError):  # Some models write an argument's JSON as a string.
                    result = json.loads(result)
                    complaint = await schema.complaint(result)
            if complaint:
                return Observation(error=f"The result does not fit its schema. {complaint}")
        else:
            result = _as_text(result)
        await self._record("finish", "Finish", {})
        raise Ending(RunEndReason.FINISHED, result=result, task_done=True)

    async def _hand_over(self, reason: str) -> Observation:
        try:
            state = (await self._browsing.call("handoff", reason=reason))["handoffState"]
        except TabyardError as error:
            return Observation(error=error.message)
        # The person's time is bounded by the handoff, and is not the agent's.
        loop = asyncio.get_running_loop()
        left = (self._clock.when() or 0) - loop.time()
        self._clock.reschedule(None)
        await self._records.set_status(self._run_id, RunStatus.WAITING)
        while state == "pending":
            state = (await _patiently(lambda: self._browsing.call("wait_handoff")))["handoffState"]
        if state == "expired":
            raise Ending(RunEndReason.HANDOFF_EXPIRED, "Nobody took over in time.")
        await self._records.set_status(self._run_id, RunStatus.RUNNING)
        self._clock.reschedule(loop.time() + left)
        seen = await self._browsing.look()
        return seen if state == "done" else Observation(seen.page, "The handoff was cancelled.")

    async def _record(
        self, kind: str, summary: str, arguments: dict[str, Any], error: str | None = None
    ) -> None:
        detail = {"arguments": arguments, "thought": self._thought, "url": self._browsing.url, "error": error}
        summary = " ".join(summary.split())[:_SUMMARY_CHARS] + (" (failed)" if error else "")
        self._steps, self._thought = self._steps + 1, None
        await self._records.add_step(self._run_id, kind, summary, {k: v for k, v in detail.items() if v})

    def _data(self, observation: Observation) -> str:
        """An error may quote the page too."""
        return self._prompts.as_data(
            f"error: {observation.error}\n{observation.page}".strip()
            if observation.error
            else observation.page
        )


async def _patiently(read: Callable[[], Awaitable[T]]) -> T:
    """Waits out a short outage, for a call that is safe to repeat."""
    deadline = time.monotonic() + _OUTAGE_SECONDS
    while True:
        try:
            return await read()
        except TabyardError as error:
            if not error.kind.retryable or time.monotonic() > deadline:
                raise
        await asyncio.sleep(1)


def _as_text(result: Any) -> str:
    return result if isinstance(result, str) else json.dumps(result, ensure_ascii=False)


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

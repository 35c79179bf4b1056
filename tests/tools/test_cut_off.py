"""What a caller and a run's model are told when a call fails before, during and after its effect."""

from types import SimpleNamespace

import pytest
from pydantic_ai.messages import ModelResponse, ToolCallPart

from tabyard.core.effects import guard_effects, unrepeatable
from tabyard.core.errors import (
    INTERNAL,
    NO_CAPACITY,
    NOT_FOUND,
    OUTCOME_UNKNOWN,
    STORE_UNAVAILABLE,
    TabyardError,
)
from tabyard.runs.agent import Agent, RunLimits
from tabyard.runs.browsing import Browsing
from tabyard.runs.prompts import Prompts
from tabyard.tools.answers import ToolResult


async def step(error=None):
    if error:
        raise error


@pytest.mark.parametrize(
    ("before", "during", "after", "code"),
    [
        (STORE_UNAVAILABLE("Try again."), None, None, "store_unavailable"),
        (None, NO_CAPACITY("Try again."), None, "no_capacity"),
        (None, KeyError("secret"), None, "outcome_unknown"),
        (None, None, STORE_UNAVAILABLE("Try again."), "outcome_unknown"),
        (None, None, INTERNAL("A node failed."), "outcome_unknown"),
        (None, None, NOT_FOUND("Gone."), "not_found"),
    ],
)
async def test_only_a_call_that_did_nothing_may_be_tried_again(before, during, after, code):
    with pytest.raises(TabyardError) as raised, guard_effects():
        await step(before)
        await unrepeatable(step(during))
        await unrepeatable(step(after))
    assert raised.value.kind.code == code and "secret" not in raised.value.message
    assert ("Try again" in raised.value.message) == raised.value.kind.retryable


@pytest.mark.parametrize("cut", [OUTCOME_UNKNOWN("The node was lost."), None])
async def test_a_run_tells_its_model_of_an_action_that_was_cut_off_and_goes_on(cut):
    operations, told = [], []
    moves = iter(
        [
            ToolCallPart("click", {"ref": "@e1"}),
            ToolCallPart("finish", {"result": "Paid.", "done": True}),
        ]
    )

    async def call(_caller, _tool, arguments, base_url):
        operations.append(arguments["operation"])
        if arguments["operation"] == "snapshot":
            return ToolResult({"snapshot": {"tree": f"look {len(operations)}"}}, 1)
        await step(cut)
        return ToolResult({"actionResults": [], "error": "It had sent input.", "code": "OUTCOME_UNKNOWN"}, 1)

    async def ask():
        return ModelResponse([next(moves)])

    async def succeed(*_):
        return True

    conversation = SimpleNamespace(ask=ask, tell=lambda *said: told.append(said))
    records = SimpleNamespace(permitted=succeed, add_usage=succeed, add_step=succeed, require_budget=succeed)
    browsing = Browsing(SimpleNamespace(call=call), None, "session", "")
    ending = await Agent(
        "run", None, RunLimits(5, 60, None), Prompts("Pay.", None, []), conversation, browsing, records
    ).work("Pay.")

    assert (ending.result, operations) == ("Paid.", ["snapshot", "act", "snapshot"])
    assert "may or may not have taken effect" in told[1][0] and "look 3" in told[1][1]

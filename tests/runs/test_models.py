"""Conversations over the vendors' own SDKs, with stand-ins that hold to the vendors' rules."""

import json
import socket

import pytest

from tabyard.core.settings import Settings
from tabyard.runs import conversation as conversation_module
from tabyard.runs.choice import ModelChoice
from tabyard.runs.conversation import Conversation
from tabyard.runs.link import Link
from tabyard.runs.model import Ending
from tabyard.runs.prompts import Prompts
from tests.support import model_apis
from tests.support.model import MODEL_KEY, call, in_turn
from tests.support.model_apis import SMALL_LOCAL_MODEL, Refusal, error
from tests.support.site import Reply

PAGE = "A long story, told at length. " * 270
TOO_LONG = error(400, "This model's maximum context length is 4096 tokens.", code="context_length_exceeded")


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(conversation_module, "_FIRST_PAUSE_SECONDS", 0.001)


def talk(settings, task):
    """A conversation that has been told its task, and the warnings that it gives."""
    prompts, warnings = Prompts(task, None, []), []

    async def warn(text):
        warnings.append(text)

    conversation = Conversation(Link(ModelChoice.of(Settings(**settings))), prompts.instructions, None, warn)
    conversation.tell(prompts.opening([], []), PAGE)
    return conversation, warnings


async def read_pages(conversation, count):
    for _ in range(count):
        (asked,) = (await conversation.ask()).tool_calls
        assert asked.tool_name == "read", asked
        conversation.tell("Done.", PAGE, asked)


async def failure_of(conversation):
    with pytest.raises(Ending) as ended:
        await conversation.ask()
    assert ended.value.reason == "model_error"
    return ended.value.error


@pytest.mark.parametrize("name", ["gpt-5.6", "gpt-6"])
async def test_openais_reasoning_models_get_their_tools_and_store_nothing(model, name):
    conversation, warnings = talk(model.settings("openai", name), model.will(f"Read as {name}", call("read")))
    await read_pages(conversation, 5)
    assert (model.requests[-1].path, warnings) == ("/v1/responses", [])
    assert json.loads(model.requests[-1].body)["store"] is False


def test_with_no_address_any_openai_model_is_asked_on_the_responses_api():
    link = Link(ModelChoice("openai", "gpt-7-not-known-yet", None, MODEL_KEY))
    assert type(link._model).__name__ == "OpenAIResponsesModel"


@pytest.mark.parametrize("name", ["claude-sonnet-5-6", "claude-opus-5-6"])
async def test_a_model_that_binds_its_thinking_goes_on_once_pages_are_dropped(model, name):
    conversation, warnings = talk(model.settings("anthropic", name), model.will(f"Be {name}", call("read")))
    before = len(model.requests)
    await read_pages(conversation, 7)
    assert (len(model.requests) - before, warnings) == (7 + 1, [])  # Only the first edit is refused.
    assert "An older page was here" in model.requests[-1].body.decode()


@pytest.mark.parametrize("wire", ["openai", "anthropic"])
async def test_failures_that_pass_are_waited_out(model, wire):
    busy = error(529, "Overloaded", "overloaded_error")
    slow_down = error(429, "Too many", "rate_limit_error", headers={"retry-after-ms": "5"})
    moves = in_turn(busy, busy, busy, busy, slow_down, Reply("Bad gateway", 502), call("read"))
    conversation, warnings = talk(model.settings(wire), model.will(f"Wait for {wire}", moves))
    await read_pages(conversation, 1)
    assert len(warnings) == 6
    assert warnings[0] == "The model was overloaded (HTTP 529). The run waited, and asked again."


async def test_failures_that_last_are_told_in_words_after_one_request(model):
    for move, words in [
        (error(401, f"Incorrect API key {MODEL_KEY}"), "refused the key in TABYARD_MODEL_API_KEY"),
        (error(429, "Pay up", "insufficient_quota", "insufficient_quota"), "no credit or quota left"),
        (error(404, "No model nope", code="model_not_found"), "not found (HTTP 404). It said: No model nope"),
        (error(400, f"{MODEL_KEY} does not support tools"), "It said: … does not support tools"),
        (Reply("<h1>Welcome to nginx</h1>"), "is not a model's reply"),
    ]:
        before = len(model.requests)
        said = await failure_of(talk(model.settings(), model.will(f"Fail with {words}", move))[0])
        assert (words in said, len(model.requests) - before) == (True, 1), said
        assert "Error" not in said and MODEL_KEY not in said


async def test_an_address_where_nothing_listens_is_not_tried_for_long(model):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        settings = model.settings() | {"model_url": f"http://127.0.0.1:{unheard.getsockname()[1]}/v1"}
        assert await failure_of(talk(settings, "Anything")[0]) == "The model's server could not be reached."


@pytest.mark.parametrize("chosen", [("openai", "scripted"), ("openai", "gpt-6"), ("anthropic", "scripted")])
async def test_a_refusal_is_known_on_each_api(model, chosen):
    conversation, _ = talk(model.settings(*chosen), model.will("Be refused", Refusal("Not that.")))
    response = await conversation.ask()
    assert (response.finish_reason, response.provider_details["refusal"]) == ("content_filter", "Not that.")


async def test_a_context_that_is_cut_in_silence_keeps_the_task_and_is_reported(model):
    task = model.will("Read in a small context", call("read"))
    conversation, warnings = talk(model.settings("openai", SMALL_LOCAL_MODEL), task)
    await read_pages(conversation, 4)
    assert "context is too small" in warnings[0] and "OLLAMA_CONTEXT_LENGTH" in warnings[0]
    assert model.requests[-1].body.decode().count(PAGE.strip()) == 1


async def test_a_context_that_is_large_enough_is_not_reported(model, monkeypatch):
    monkeypatch.setattr(model_apis, "CONTEXT_TOKENS", 64_000)
    task = model.will("Read in a large context", call("read"))
    conversation, warnings = talk(model.settings("openai", SMALL_LOCAL_MODEL), task)
    await read_pages(conversation, 5)
    assert warnings == []


async def test_a_request_that_is_too_long_is_tried_with_one_page_and_then_explained(model):
    moves = in_turn(call("read"), TOO_LONG, call("read"), TOO_LONG)
    conversation, warnings = talk(model.settings(), model.will("Overflow", moves))
    await read_pages(conversation, 2)
    assert "sees only the newest page" in warnings[0]
    assert "context is too small for the task and one page" in await failure_of(conversation)

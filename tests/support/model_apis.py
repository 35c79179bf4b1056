"""Stand-ins for the APIs of OpenAI, Anthropic and Ollama, with the rules by which each refuses a request.

The rules come from the vendors' documents and SDKs. Each function takes the request, and `decide`, which is
given the instructions, what the model was told and how often it has replied, and answers the next move.
"""

import hashlib
import json
from dataclasses import dataclass

from tests.support.site import Reply

INPUT_TOKENS, OUTPUT_TOKENS = 100, 10
REASONS_BY_DEFAULT = ("gpt-5.6", "gpt-6")
BINDS_THINKING = ("claude-sonnet-5-6", "claude-opus-5-6")
SMALL_LOCAL_MODEL = "local-4k"
CONTEXT_TOKENS, _CHARS_A_TOKEN = 4096, 4


@dataclass
class Refusal:
    """A move in which the model declines, with HTTP 200."""

    explanation: str


def error(status, message, kind="invalid_request_error", code=None, headers=None):
    """Both vendors' SDKs read this shape."""
    body = json.dumps({"type": "error", "error": {"type": kind, "code": code, "message": message}})
    return Reply(body, status, {"Content-Type": "application/json", **(headers or {})})


def chat_completions(request, decide):
    body = json.loads(request.body)
    messages, read = body["messages"], INPUT_TOKENS
    if body["model"].startswith(REASONS_BY_DEFAULT) and body.get("tools"):
        return error(400, "Function tools are not supported while reasoning is on. Use /v1/responses.")
    called = [each["id"] for message in messages for each in message.get("tool_calls") or ()]
    if called != [each["tool_call_id"] for each in messages if each["role"] == "tool"]:
        return error(400, "Each of an assistant message's tool_calls must be followed by a tool message.")
    number = sum(each["role"] == "assistant" for each in messages)
    if body["model"] == SMALL_LOCAL_MODEL:
        messages, read = _as_ollama_cuts(messages, body["tools"])
    said = [_text(each["content"]) for each in messages if each["role"] in ("user", "tool")]
    match move := decide(_text(messages[0]["content"]), said, number):
        case Reply():
            return move
        case Refusal():
            message, reason = {"content": None, "refusal": move.explanation}, "content_filter"
        case str():
            message, reason = {"content": move}, "stop"
        case name, arguments:
            function = {"name": name, "arguments": json.dumps(arguments)}
            calls = [{"id": f"call_{number}", "type": "function", "function": function}]
            message, reason = {"content": None, "tool_calls": calls}, "tool_calls"
    usage = {"prompt_tokens": read, "completion_tokens": OUTPUT_TOKENS, "total_tokens": read + OUTPUT_TOKENS}
    choice = {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": reason}
    return _answer(body, object="chat.completion", created=1, choices=[choice], usage=usage)


def _as_ollama_cuts(messages, tools):
    """It keeps the system message and the newest of the rest, and reports no error."""
    system, *rest = messages
    while (tokens := len(json.dumps([system, rest, tools])) // _CHARS_A_TOKEN) > CONTEXT_TOKENS and rest[1:]:
        del rest[0]
    return [system, *rest], min(tokens, CONTEXT_TOKENS)


def responses(request, decide):
    body = json.loads(request.body)
    items = body["input"]

    def of(kind):
        return [each for each in items if each.get("type") == kind]

    if [each["call_id"] for each in of("function_call")] != [
        each["call_id"] for each in of("function_call_output")
    ]:
        return error(400, "No tool output found for function call.")
    if body.get("store") is False and not all(each.get("encrypted_content") for each in of("reasoning")):
        return error(404, "Item not found. Items are not persisted when `store` is set to false.")
    if sum("id" in each for each in of("function_call")) > len(of("reasoning")):
        return error(400, "A 'function_call' was provided without its required 'reasoning' item.")
    number = len(of("reasoning"))
    said = [
        _text(each.get("output") or each["content"])
        for each in items
        if each.get("role") == "user" or each.get("type") == "function_call_output"
    ]
    message = {"type": "message", "id": f"msg_{number}", "role": "assistant", "status": "completed"}
    match move := decide(_text(items[0]["content"]), said, number):
        case Reply():
            return move
        case Refusal():
            item = message | {"content": [{"type": "refusal", "refusal": move.explanation}]}
        case str():
            item = message | {"content": [{"type": "output_text", "text": move, "annotations": []}]}
        case name, arguments:
            item = {"type": "function_call", "id": f"fc_{number}", "call_id": f"call_{number}"}
            item |= {"name": name, "arguments": json.dumps(arguments)}
    reasoning = {"type": "reasoning", "id": f"rs_{number}", "summary": []}
    if "reasoning.encrypted_content" in body.get("include", ()):
        reasoning["encrypted_content"] = "sealed"
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
    return _answer(
        body, object="response", created_at=1, status="completed", output=[reasoning, item], usage=usage
    )


def anthropic_messages(request, decide):
    body = json.loads(request.body)
    messages, more = body["messages"], {}
    if [each["id"] for _, each in _blocks(messages, "tool_use")] != [
        each["tool_use_id"] for _, each in _blocks(messages, "tool_result")
    ]:
        return error(400, "`tool_use` ids were found without `tool_result` blocks immediately after.")
    stale = [at for at, each in _blocks(messages, "thinking") if each["signature"] != _signature(body, at)]
    if stale:
        binding = body.get("thinking", {}).get("block_binding", {})
        has_beta = "thinking-binding-controls" in request.headers.get("anthropic-beta", "")
        if not (has_beta and binding.get("prefix_mismatch_behavior") == "drop_block"):
            return error(400, "Invalid `signature`. The block is bound to a different conversation.")
        dropped = {"type": "thinking_dropped", "reason": "prefix_binding_mismatch"}
        more["input_transformations"] = [dropped | {"path": f"messages.{at}.content.0"} for at in stale]
    number = sum(each["role"] == "assistant" for each in messages)
    said = [_text(each["content"]) for each in messages if each["role"] == "user"]
    match move := decide(_text(body["system"]), said, number):
        case Reply():
            return move
        case Refusal():
            content, reason = [{"type": "text", "text": "I will not."}], "refusal"
            more["stop_details"] = {"type": "refusal", "explanation": move.explanation}
        case str():
            content, reason = [{"type": "text", "text": move}], "end_turn"
        case name, arguments:
            content = [{"type": "tool_use", "id": f"call_{number}", "name": name, "input": arguments}]
            reason = "tool_use"
    if body["model"].startswith(BINDS_THINKING):
        content.insert(0, {"type": "thinking", "thinking": "", "signature": _signature(body, len(messages))})
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
    return _answer(
        body, type="message", role="assistant", content=content, stop_reason=reason, usage=usage, **more
    )


def _blocks(messages, kind):
    return [
        (at, block)
        for at, message in enumerate(messages)
        for block in message["content"]
        if isinstance(block, dict) and block["type"] == kind
    ]


def _signature(body, position):
    """Thinking is bound to all that came before it."""
    before = [body["system"], body["tools"], body["messages"][:position]]
    return hashlib.sha256(json.dumps(before).encode()).hexdigest()


def _text(content):
    if isinstance(content, str):
        return content
    return "\n".join(_text(block.get("text") or block.get("content") or "") for block in content)


def _answer(body, **fields):
    answer = json.dumps({"id": "answer", "model": body["model"], **fields})
    return Reply(answer, headers={"Content-Type": "application/json"})

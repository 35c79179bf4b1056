"""A scripted stand-in for a language model, on OpenAI's wire and Anthropic's, and a shop for it to use.

    with ScriptedModel() as model:
        shop = Shop(site)
        server = start_server(**model.settings())

Unless told otherwise with `will`, it signs in for a task that says "Sign in", and lists the orders for one
that says "orders". It knows only what it is sent: addresses, logins and refs all come from the request.
"""

import json
import re
from dataclasses import dataclass
from urllib.parse import parse_qs, quote, quote_plus

from tests.support.site import Reply, Site

USERNAME = "ada@example.com"
PASSWORD = "tr0ub4dor&3 horse/41"
ORDERS = ["Order 1003: Teapot", "Order 1002: Lamp", "Order 1001: Atlas"]
MODEL_KEY = "key-of-the-scripted-model"
INPUT_TOKENS, OUTPUT_TOKENS = 100, 10


class Shop:
    """Its front page is a sign-in form. `/orders` needs the cookie that signing in sets."""

    def __init__(self, site, host="a.test"):
        self.site, self.origin, self.url = site, site.origin(host), site.url("/", host)
        site.pages |= {"/": self._front, "/enter": self._enter, "/orders": self._orders}

    def credential(self):
        """A body for `POST /v1/credentials`."""
        return {"origin": self.origin, "value": {"username": USERNAME, "password": PASSWORD}}

    def _front(self, request):
        if _is_signed_in(request):
            return "<title>Shop</title><h1>Welcome, Ada</h1><a href=/orders>Your orders</a>"
        return """<title>Sign in</title><form method=post action=/enter>
            <label>Email <input name=email></label>
            <label>Password <input name=password type=password></label> <button>Sign in</button></form>"""

    def _enter(self, request):
        if parse_qs(request.body.decode()) != {"email": [USERNAME], "password": [PASSWORD]}:
            return Reply("Wrong password", 403)
        return Reply(status=303, headers={"Location": "/", "Set-Cookie": "shopper=ada; HttpOnly"})

    def _orders(self, request):
        if not _is_signed_in(request):
            return Reply(status=303, headers={"Location": "/"})
        return "<title>Orders</title><ul>" + "".join(f"<li>{order}" for order in ORDERS) + "</ul>"


def _is_signed_in(request):
    return "shopper=ada" in request.headers.get("Cookie", "")


@dataclass
class Turn:
    """One request, as a script sees it."""

    number: int
    opening: str
    latest: str

    @property
    def task(self):
        return re.search(r"^Task: (.*)", self.opening, re.MULTILINE)[1]

    def ref(self, name):
        return re.search(rf'(@e\d+) \[\w+\] "{re.escape(name)}"', self.latest)[1]

    def told(self, pattern):
        return re.search(pattern, self.opening)[0]


def call(tool, **arguments):
    """A move. An argument may be a function of the turn."""
    return lambda turn: (tool, {k: v(turn) if callable(v) else v for k, v in arguments.items()})


def ref(name):
    return lambda turn: turn.ref(name)


def told(pattern):
    return lambda turn: turn.told(pattern)


def finish_on(text):
    def move(turn):
        return ("finish", {"result": text}) if text in turn.latest else ("give_up", {"reason": turn.latest})

    return move


OPEN_SITE = call("navigate", url=told(r"https?://[\w.]+:\d+"))
TYPE_PASSWORD = call("type", ref=ref("Password"), text=told(r"\{\{credential:[^:]+:password\}\}"))
SIGN_IN = [
    OPEN_SITE,
    call("type", ref=ref("Email"), text=told(r"\w+@[\w.]+")),
    TYPE_PASSWORD,
    call("click", ref=ref("Sign in")),
    finish_on("Welcome, Ada"),
]
LIST_ORDERS = [
    OPEN_SITE,
    call("click", ref=ref("Your orders")),
    call("finish", result=lambda turn: "\n".join(re.findall(r"Order \d+: \w+", turn.latest))),
]


class ScriptedModel:
    def __init__(self):
        self._scripts = [("Sign in", SIGN_IN), ("orders", LIST_ORDERS)]
        self._site = Site()
        self._site.pages = {"/v1/chat/completions": self._openai, "/v1/messages": self._anthropic}
        self.requests = self._site.requests

    def settings(self, wire="openai"):
        """For `start_server`."""
        url = self._site.url("/v1" if wire == "openai" else "", "127.0.0.1")
        return {"model": f"{wire}:scripted", "model_url": url, "model_api_key": MODEL_KEY}

    def will(self, words, *moves):
        """Scripts the tasks that hold `words`, one move a request, and repeats the last move.

        A move is a tool and its arguments, plain text, an HTTP `Reply`, or a function from a `Turn` to one.
        """
        self._scripts.insert(0, (words, moves))
        return words

    def was_sent(self, text):
        """Whether any request held the text, literally or in JSON's or a URL's encoding."""
        forms = {text, json.dumps(text)[1:-1], quote(text), quote(text, safe=""), quote_plus(text)}
        sent = [f"{each.query}\n{each.headers}\n{each.body.decode()}" for each in self.requests]
        return any(form in each for form in forms for each in sent)

    def _decide(self, request):
        messages = json.loads(request.body)["messages"]
        said = [_text(each["content"]) for each in messages if each["role"] in ("user", "tool")]
        turn = Turn(sum(each["role"] == "assistant" for each in messages), said[0], said[-1])
        try:
            moves = next(moves for words, moves in self._scripts if words in turn.task)
            move = moves[min(turn.number, len(moves) - 1)]
            return f"call_{turn.number}", move(turn) if callable(move) else move
        except (StopIteration, TypeError):
            return "call_lost", ("give_up", {"reason": f"The script does not fit: {turn.latest}"})

    def _openai(self, request):
        call_id, move = self._decide(request)
        if isinstance(move, Reply):
            return move
        message, reason = {"role": "assistant", "content": move}, "stop"
        if not isinstance(move, str):
            function = {"name": move[0], "arguments": json.dumps(move[1])}
            calls = [{"id": call_id, "type": "function", "function": function}]
            message, reason = {"role": "assistant", "content": None, "tool_calls": calls}, "tool_calls"
        usage = {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS}
        return _answer(
            object="chat.completion",
            created=1,
            choices=[{"index": 0, "message": message, "finish_reason": reason}],
            usage=usage | {"total_tokens": INPUT_TOKENS + OUTPUT_TOKENS},
        )

    def _anthropic(self, request):
        call_id, move = self._decide(request)
        if isinstance(move, Reply):
            return move
        block, reason = {"type": "text", "text": move}, "end_turn"
        if not isinstance(move, str):
            block, reason = {"type": "tool_use", "id": call_id, "name": move[0], "input": move[1]}, "tool_use"
        usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
        return _answer(type="message", role="assistant", content=[block], stop_reason=reason, usage=usage)

    def __enter__(self):
        self._site.__enter__()
        return self

    def __exit__(self, *_):
        self._site.__exit__()


def _text(content):
    if isinstance(content, str):
        return content
    return "\n".join(_text(block.get("text") or block.get("content") or "") for block in content)


def _answer(**fields):
    body = json.dumps({"id": "answer", "model": "scripted", **fields})
    return Reply(body, headers={"Content-Type": "application/json"})

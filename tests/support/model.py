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

from tests.support import model_apis
from tests.support.site import Reply, Site

USERNAME = "ada@example.com"
PASSWORD = "tr0ub4dor&3 horse/41"
ORDERS = ["Order 1003: Teapot", "Order 1002: Lamp", "Order 1001: Atlas"]
MODEL_KEY = "key-of-the-scripted-model"
INPUT_TOKENS, OUTPUT_TOKENS = model_apis.INPUT_TOKENS, model_apis.OUTPUT_TOKENS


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


def in_turn(*moves):
    """A move that is the next of these at each request, even a repeated one or another run's."""
    left = list(moves)

    def move(turn):
        chosen = left.pop(0) if left[1:] else left[0]
        return chosen(turn) if callable(chosen) else chosen

    return move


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
        self._site.pages = {
            "/v1/chat/completions": lambda request: model_apis.chat_completions(request, self._decide),
            "/v1/responses": lambda request: model_apis.responses(request, self._decide),
            "/v1/messages": lambda request: model_apis.anthropic_messages(request, self._decide),
        }
        self.requests = self._site.requests

    def settings(self, wire="openai", name="scripted"):
        """For `start_server`."""
        url = self._site.url("/v1" if wire == "openai" else "", "127.0.0.1")
        return {"model": f"{wire}:{name}", "model_url": url, "model_api_key": MODEL_KEY}

    def will(self, words, *moves):
        """Scripts the tasks that hold `words`, one move a request, and repeats the last move.

        A move is a tool and its arguments, text, a `Refusal`, an HTTP `Reply`, or a function of the `Turn`.
        """
        self._scripts.insert(0, (words, moves))
        return words

    def was_sent(self, text):
        """Whether any request held the text, literally or in JSON's or a URL's encoding."""
        forms = {text, json.dumps(text)[1:-1], quote(text), quote(text, safe=""), quote_plus(text)}
        sent = [f"{each.query}\n{each.headers}\n{each.body.decode()}" for each in self.requests]
        return any(form in each for form in forms for each in sent)

    def _decide(self, instructions, said, number):
        turn = Turn(number, f"{instructions}\n{said[0]}", said[-1])
        try:
            moves = next(moves for words, moves in self._scripts if words in turn.task)
            move = moves[min(turn.number, len(moves) - 1)]
            return move(turn) if callable(move) else move
        except (StopIteration, TypeError):
            return "give_up", {"reason": f"The script does not fit: {turn.latest}"}

    def __enter__(self):
        self._site.__enter__()
        return self

    def __exit__(self, *_):
        self._site.__exit__()

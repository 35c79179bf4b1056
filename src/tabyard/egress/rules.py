"""Parses and matches allow and deny rules: a host, `*.suffix`, `*` or a CIDR, with an optional `:port`."""

import contextlib
import functools
import re
from dataclasses import dataclass
from ipaddress import IPv4Network, IPv6Network, ip_network

import idna

from tabyard.core.spec import Rules
from tabyard.egress.policy import Address, Range, literal, translated

MAX_RULES = 1000
_NAME = re.compile(r"(?:[a-z0-9_-]{1,63}\.)*[a-z0-9_-]{1,63}")
_WITH_PORT = re.compile(r"(\[.*\](?:/[0-9]+)?|[^:]*|.*/[0-9]+):([0-9]{1,9})")
_MAPPED = IPv6Network("::ffff:0:0/96")
_FORMS = "give a host name, *.suffix or a CIDR, with an optional :port, and no scheme or path"


@dataclass(frozen=True)
class Rule:
    target: str | Range
    port: int | None

    def __str__(self) -> str:
        if self.port is None:
            return str(self.target)
        return f"[{self.target}]:{self.port}" if ":" in str(self.target) else f"{self.target}:{self.port}"

    def matches(self, host: str, port: int, address: Address | None) -> bool:
        if self.port not in (None, port):
            return False
        if not isinstance(self.target, str):
            return address is not None and (address in self.target or translated(address) in self.target)
        return host.endswith(self.target[1:]) if self.target.startswith("*") else host == self.target


@functools.lru_cache(maxsize=8 * MAX_RULES)
def parse_rule(text: str) -> Rule:
    target, port = text.strip(), None
    if with_port := _WITH_PORT.fullmatch(target):
        target, port = with_port[1], int(with_port[2])
        if not 0 < port < 65536:
            raise ValueError("a port is a number from 1 to 65535")
    if target == "*":
        return Rule(target, port)
    if target.startswith("*."):
        return Rule(f"*.{host_name(target[2:])}", port)
    if addresses := _range(re.sub(r"[\[\]]", "", target)):
        return Rule(addresses, port)
    name = host_name(target)  # Which may turn out to be an address, as in full-width digits.
    return Rule(_range(name) or name, port)


def host_name(text: str) -> str:
    """As Chrome would spell it."""
    name = text.strip().lower().removesuffix(".")
    with contextlib.suppress(idna.IDNAError):
        name = name if name.isascii() else idna.encode(name, uts46=True).decode()
    if len(name) > 253 or not _NAME.fullmatch(name):
        raise ValueError(_FORMS)
    return name


def _range(text: str) -> Range | None:
    if "/" not in text:
        address = None if " " in text else literal(text)
        return ip_network(address) if address else None
    try:
        found = ip_network(text, strict=False)
    except ValueError:
        raise ValueError(_FORMS) from None
    if isinstance(found, IPv6Network) and found.subnet_of(_MAPPED):
        return IPv4Network((found.network_address.packed[-4:], found.prefixlen - _MAPPED.prefixlen))
    return found


@dataclass(frozen=True)
class Closed:
    rule: str | None
    """The deny rule that matched, or None if no allow rule did."""


class RuleSet:
    def __init__(self, rules: Rules) -> None:
        self._allow = [parse_rule(text) for text in rules.allow]
        self._deny = [parse_rule(text) for text in rules.deny]

    def judge(self, host: str, port: int, address: Address | None) -> Closed | None:
        """Checks a destination against the rules.

        `host` is canonical. With no address, as through a proxy, no CIDR matches.
        """
        if denied := next((rule for rule in self._deny if rule.matches(host, port, address)), None):
            return Closed(str(denied))
        if self._allow and not any(rule.matches(host, port, address) for rule in self._allow):
            return Closed(None)
        return None

    def judge_name(self, host: str, port: int) -> Closed | None:
        """What holds whatever the name resolves to. A closed name is not looked up, since that leaks it."""
        closed = self.judge(host, port, None)
        by_address = any(
            not isinstance(rule.target, str) and rule.port in (None, port) for rule in self._allow
        )
        return None if closed and closed.rule is None and by_address else closed

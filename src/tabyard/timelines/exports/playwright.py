"""Spells a session's steps as a Playwright script, in Python or TypeScript."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Iterator
from importlib import resources
from string import Template
from textwrap import indent

from pydantic.alias_generators import to_camel

from tabyard.timelines.exports.calls import Call, Secret, Step, Upload, Value, Variable
from tabyard.timelines.exports.source import Source
from tabyard.timelines.exports.steps import Script

_ESCAPES = {'"': '\\"', "\\": "\\\\", "\n": "\\n", "\t": "\\t"}
_MAX_NOTE = 200


class _Language(ABC):
    template: str
    margin: str
    comment_mark: str
    escape: str
    """For a character that cannot be seen, from its number."""

    def write(self, source: Source) -> str:
        script = Script(source.events)
        notes = [f"Repeats what was done in Tabyard session {source.session_id}.", *source.gaps]
        if script.secrets:
            notes.append(f"Set these environment variables first: {', '.join(script.secrets)}.")
        if not any(step.call for step in script.steps):
            notes.append("The timeline holds no action to repeat.")
        lines = [line for step in script.steps for line in self._lines(step)]
        return _template(self.template).substitute(
            notes="\n".join(map(self._comment, notes)),
            secrets=self.value(list(script.secrets)),
            width=source.spec.dimensions.width,
            height=source.spec.dimensions.height,
            steps=indent("".join(f"{line}\n" for line in lines), self.margin),
        )

    def value(self, value: Value) -> str:
        match value:
            case str():
                return '"' + "".join(_ESCAPES.get(each) or self._visible(each) for each in value) + '"'
            case list():
                return f"[{', '.join(map(self.value, value))}]"
            case Upload():
                return f"upload({self.value(value.name)})"
            case Secret():
                return f"secrets[{self.value(value.variable)}]"
            case Variable():
                return value.name
            case Call(on=None):
                return self.method(value)
            case Call():
                on = value.on if isinstance(value.on, str) else self.value(value.on)
                return f"{on}.{self.method(value)}"
            case _:
                return self.constant(value)

    def _lines(self, step: Step) -> Iterator[str]:
        if step.call:
            yield from self.statements(step, self.value(step.call))
        yield from map(self._comment, step.notes)

    def _comment(self, text: str) -> str:
        """Every character that could end a line is one that cannot be seen."""
        shown = text if len(text) <= _MAX_NOTE else f"{text[:_MAX_NOTE]}…"
        return f"{self.comment_mark} {''.join(map(self._visible, shown))}"

    def _visible(self, character: str) -> str:
        return character if character.isprintable() else self.escape.format(ord(character))

    @abstractmethod
    def constant(self, value: float | bool | None) -> str: ...

    @abstractmethod
    def method(self, call: Call) -> str: ...

    @abstractmethod
    def statements(self, step: Step, call: str) -> Iterator[str]: ...


class _Python(_Language):
    template, margin, comment_mark, escape = "python.txt", "    ", "#", "\\U{:08x}"

    def constant(self, value: float | bool | None) -> str:
        return repr(value)

    def method(self, call: Call) -> str:
        options = [f"{name}={self.value(value)}" for name, value in call.options.items()]
        return f"{call.method}({', '.join([*map(self.value, call.arguments), *options])})"

    def statements(self, step: Step, call: str) -> Iterator[str]:
        yield from (f"answers.append({self.value(answer)})" for answer in step.answers)
        waits = [self.value(step.response)] if step.response else []
        waits += ["context.expect_page() as opened"] if step.opens else []
        if waits:
            yield f"with {', '.join(waits)}:"
        yield f"{self.margin if waits else ''}{f'{step.result} = ' if step.result else ''}{call}"
        if step.opens:
            yield f"{step.opens} = opened.value"


class _TypeScript(_Language):
    template, margin, comment_mark, escape = "typescript.txt", "  ", "//", "\\u{{{:x}}}"

    def constant(self, value: float | bool | None) -> str:
        return repr(value).lower()

    def method(self, call: Call) -> str:
        if isinstance(labels := call.options.get("label"), list):
            return f"selectOption([{', '.join(f'{{ label: {self.value(each)} }}' for each in labels)}])"
        name = {"wait_for_url": "waitForURL", "expect_response": "waitForResponse"}.get(call.method)
        options = ", ".join(f"{to_camel(name)}: {self.value(value)}" for name, value in call.options.items())
        arguments = [*map(self.value, call.arguments), *([f"{{ {options} }}"] if options else [])]
        return f"{name or to_camel(call.method)}({', '.join(arguments)})"

    def statements(self, step: Step, call: str) -> Iterator[str]:
        yield from (f"answers.push({self.value(answer)});" for answer in step.answers)
        waits = ['context.waitForEvent("page")'] if step.opens else []
        waits += [self.value(step.response)] if step.response else []
        result = f"[{step.opens}]" if step.opens else step.result
        whole = f"Promise.all([{', '.join([*waits, call])}])" if waits else call
        yield f"{f'const {result} = ' if result else ''}await {whole};"


@functools.cache
def _template(name: str) -> Template:
    return Template((resources.files(__package__) / "templates" / name).read_text("utf-8"))


write_python = _Python().write
write_typescript = _TypeScript().write

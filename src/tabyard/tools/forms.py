"""formAutoFill, as ordinary actions."""

from collections.abc import AsyncIterator

from tabyard.core.actions import Action, Click, Select, Type, Wait
from tabyard.core.errors import INVALID_REQUEST
from tabyard.tools.requests import Form, FormField, unavailable
from tabyard.tools.visits import Visit

_LONGEST_CHOICE = 200


def check_form(form: Form) -> None:
    for position, field in enumerate(form.fields):
        name = f"formAutoFill.fields[{position}]"
        if field.type == "file":
            raise unavailable(f"{name}.type", "a browser that lasts one call has no files to upload")
        if field.type != "text" and len(_text(field)) > _LONGEST_CHOICE:
            message = f"{name}.value should have at most {_LONGEST_CHOICE} characters."
            raise INVALID_REQUEST(message, param=f"{name}.value")


async def filling(form: Form, visit: Visit) -> AsyncIterator[Action]:
    """Run each action before taking the next, since a box is looked at before it is clicked."""
    for field in form.fields:
        if field.type == "text":
            yield Type(selector=field.selector, text=_text(field), clear=True)
        elif field.type == "select":
            yield Select(selector=field.selector, value=_text(field))
        elif click := await _tick(field, visit):
            yield click
        if field.wait_after:
            yield Wait(duration=field.wait_after)
    if form.submit_selector:
        yield Click(selector=form.submit_selector)
        if form.wait_after_submit:
            yield Wait(duration=form.wait_after_submit)


async def _tick(field: FormField, visit: Visit) -> Click | None:
    value, group = _text(field), f":is({field.selector})"
    escaped = "".join(letter if letter.isalnum() else f"\\{ord(letter):x} " for letter in value)
    member = f'{group}[value="{escaped}"]'
    matches = (await visit.read((), {"member": member, "group": group})).selected
    # A value that fits no member of a group must fail, and not tick the first.
    by_value = bool(matches["member"]) or len(matches["group"]) > 1
    target = member if by_value else group
    untick = field.type == "checkbox" and value == "false" and not by_value
    right, wrong = (":not(:checked)", ":checked") if untick else (":checked", ":not(:checked)")
    already = (await visit.read((), {"done": target + right})).selected["done"]
    return None if already else Click(selector=target + wrong)


def _text(field: FormField) -> str:
    return str(field.value).lower() if isinstance(field.value, bool) else field.value

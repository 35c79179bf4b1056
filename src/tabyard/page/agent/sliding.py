"""Moves a slider to a value by its arrow keys, since many pages act only on a move by key or pointer."""

from tabyard.page.agent.action_context import ActionContext
from tabyard.page.agent.aiming import next_frame
from tabyard.page.agent.probe import Element
from tabyard.page.agent.refusals import NOT_ACTIONABLE, TEXT_NOT_KEPT
from tabyard.page.keys import parse_chord

_MAX_PRESSES = 500


async def slide(context: ActionContext, element: Element, text: str) -> None:
    await context.aim(element).point(hover=False)
    plan = await element.call("planSlide", text)
    if problem := plan.get("problem"):
        raise NOT_ACTIONABLE(f"{element.label} cannot be filled: {problem}.")
    context.sent_input = True
    wanted, level = plan["wanted"], await element.call("approachLevel", plan["wanted"])
    key, sign = ("ArrowUp", 1) if level < wanted else ("ArrowDown", -1)
    for _ in range(_MAX_PRESSES):
        if sign * (wanted - level) <= 0:
            break
        await context.keyboard.press(context.tab, parse_chord([key]))
        before, level = level, await element.call("sliderLevel")
        if level == before:  # The page may draw it a moment later.
            await next_frame(element.probe)
            level = await element.call("sliderLevel")
        if level is None or sign * (level - before) <= 0:
            break

    async def check() -> None:
        if (reached := await element.call("sliderLevel")) is None:
            context.result["warning"] = "The slider left the page before its value could be checked."
            return
        context.result["value"] = str(reached)
        if reached != wanted:
            raise TEXT_NOT_KEPT(f"{element.label} stopped at {reached}, and not at {wanted}.")

    context.afterwards = check

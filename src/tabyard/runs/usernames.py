"""Hides the usernames of a run's logins from a key that may only read, as the routes for credentials do."""

import dataclasses
import re

from tabyard.accounts.callers import Caller, Scope
from tabyard.page.logins.concealer import Concealer
from tabyard.runs.model import Run, Step

# Release 0.1.0 stored no usernames, but wrote one into the task of a sign-in.
_IN_EARLIER_TASK = re.compile(r"\ASign in at \S+ with the username (.+) and the password \{\{credential:")


def run_for(caller: Caller, run: Run) -> Run:
    if not (hidden := _hidden_from(caller, run)):
        return run
    return dataclasses.replace(
        run,
        task=hidden.text(run.task),
        result=hidden.value(run.result),
        error=hidden.value(run.error),
        handoff=run.handoff and dataclasses.replace(run.handoff, reason=hidden.text(run.handoff.reason)),
    )


def steps_for(caller: Caller, run: Run, steps: list[Step]) -> list[Step]:
    if not (hidden := _hidden_from(caller, run)):
        return steps
    return [
        dataclasses.replace(step, summary=hidden.text(step.summary), detail=hidden.value(step.detail))
        for step in steps
    ]


def named_in(task: str) -> list[str]:
    return _IN_EARLIER_TASK.findall(task)


def _hidden_from(caller: Caller, run: Run) -> Concealer:
    """A key that may write can have a page show the username anyway."""
    return Concealer(() if caller.can(Scope.WRITE) else run.usernames)

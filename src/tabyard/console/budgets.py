"""Gathers what every page needs to show budgets, and the banners of those that are used up."""

from dataclasses import replace
from typing import get_args

from tabyard.accounts.callers import Caller
from tabyard.api.services import Services
from tabyard.usage.budgets import BudgetAction


async def budget_parts(services: Services, caller: Caller) -> dict[str, object]:
    found = await services.usage.budgets.of(caller)
    key_ids = {each.subject_id for each in found if each.scope == "key"}
    names = await services.accounts.keys.names(caller.organisation_id, key_ids)
    budgets = [replace(each, subject=names.get(each.subject_id, each.subject)) for each in found]
    exceeded = [each for each in budgets if each.exceeded]
    return {
        "budgets": budgets,
        "exceeded": sorted(exceeded, key=lambda each: -get_args(BudgetAction).index(each.action)),
        "has_providers": bool(exceeded and await services.providers.keys(caller)),
    }

"""Measures usage, prices it, and enforces limits and budgets.

The *ledger* holds whole quantities, each with the price that held at the time, and no sums of money. Costs
are worked out from those as fractions, and rounded once, where they are shown.
"""

"""The database's tables, one module per subject."""

import importlib
import pkgutil

from tabyard.store.tables.columns import metadata

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")

__all__ = ["metadata"]

"""Reading and restoring what sites keep in a browser's default context.

Cookies go over CDP. Storage can be reached only from a document of its origin, so a *visit* shows
an empty one that the site neither serves nor hears of.
"""

from tabyard.page.context.reading import read_context
from tabyard.page.context.restoring import restore_context

__all__ = ["read_context", "restore_context"]

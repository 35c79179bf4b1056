"""Saving a browser's state, and starting another from it.

The *summary* holds what Chrome writes to disk late or never: cookies, localStorage, and the tabs with their
sessionStorage. It is read over CDP. The *archive* holds Chrome's own files, since only they keep IndexedDB
whole.
"""

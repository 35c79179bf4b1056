"""Stores files that outlast a request: uploads, a browser's downloads, and the results of quick actions.

A *folder* is one collection: a session's files, a project's files, or a project's links. A file is a row
in a folder and a sealed blob. It starts as a *draft*, a blob that has no path yet, and a blob that no row
refers to is *unreferenced* until it is swept.
"""

"""Files that outlast a request: uploads, a browser's downloads, and the results of quick actions.

A *shelf* is one collection: a session's files, a project's files, or a project's links. A file is a row
on a shelf and a sealed blob. It starts as a *draft*, a blob that has no path yet, and a blob that no row
refers to is *loose* until it is swept.
"""

"""Where a browser runs.

A *host* starts browsers, stops them and reports on them. A *command* is a serialisable piece of work
that a host runs beside one browser. A *link* is one client's CDP connection to it.
"""

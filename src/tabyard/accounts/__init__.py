"""Organisations, projects, keys and members, and what each is allowed to do.

An *organisation* holds *projects*, and a project owns sessions, files and *keys*. A key's *scopes*
say what it may do in its project. An *operator's* key also manages organisations and projects, and
may act in any of them. A *child* key is a short-lived one that dies with the key that made it.
A request that has shown a good key is a *caller*.
"""

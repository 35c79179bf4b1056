"""Takes snapshots of pages and carries out actions on them, for the agent tools.

A *probe* is our script in one document, in a world that the page cannot see. A *ref* names an element
together with what it stood for when a snapshot showed it. The *driver* runs one browser's actions in turn.
"""

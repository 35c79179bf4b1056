"""A session is a browser owned by a project, whichever face made it.

`records` keeps each session's row and moves it between states. `service` pairs those moves with work on
the host. `upkeep` acts on deadlines, and repairs any difference between the rows and the real browsers.
"""

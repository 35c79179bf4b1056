"""A session is a browser owned by a project, whichever face made it.

`records` keeps each session's row and moves it between states. `starting` and `lifecycle` pair those moves
with work on the host, one session's *turn* at a time. `service` is what the faces call. `upkeep` acts on
deadlines and idleness, and repairs any difference between the rows and the real browsers.
"""

"""Timelines: what happened in each session, kept so that a failure can be understood after it has ended.

`writing` moves events from each session's buffer into sealed `segments`. `reading` filters and pages them.
"""

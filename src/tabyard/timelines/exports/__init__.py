"""Writes a whole timeline as a file for another program, or for a reader.

`har` holds the requests and `markdown` a short report. `steps` turns the actions into Playwright's calls,
which `playwright` spells in Python or TypeScript.
"""

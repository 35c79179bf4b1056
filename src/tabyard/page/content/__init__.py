"""Extracts a page's content as HTML, Markdown or an article, with its links and metadata.

`reading` takes the text out of the tab. `converter` hands it to a `worker` process, so that the
libraries that parse a stranger's HTML never run in the server.
"""

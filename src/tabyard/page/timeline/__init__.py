"""Notes what happens in a browser's pages, for its session's timeline."""

"""Routes whose address is its own credential: CDP, the live view, replays and links to files."""

"""Records what a browser shows, as one stream of rrweb events."""

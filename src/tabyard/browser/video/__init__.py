"""Records what a browser shows as video: follows its front tab, and encodes a few seconds at a time."""

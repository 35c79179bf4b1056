"""The named-browser face: sessions that are asked for by name, sleep when idle, and have no timeout."""

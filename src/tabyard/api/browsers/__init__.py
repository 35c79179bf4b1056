"""The /v1/browsers API: sessions that are asked for by name, sleep when idle, and have no timeout."""

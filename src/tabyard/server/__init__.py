"""Assembles the server from its parts, and runs it."""

"""Saved recordings."""

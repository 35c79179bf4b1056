"""Keeps recordings of sessions for replay."""

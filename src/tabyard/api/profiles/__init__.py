"""Profiles of both kinds, in one collection."""

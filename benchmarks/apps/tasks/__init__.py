"""A module for each application: how to start it, its task on each server, and the check of its data."""

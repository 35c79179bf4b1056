"""Addresses that carry their own authority: CDP, the viewer and links to files."""

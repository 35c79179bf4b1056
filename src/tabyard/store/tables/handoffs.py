"""A person who has taken over a session."""

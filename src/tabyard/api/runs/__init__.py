"""Routes for runs."""

"""The types that every layer shares: errors, IDs, the browser spec, session states and settings."""

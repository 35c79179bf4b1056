"""Routes that manage organisations, projects and keys. Their JSON is snake_case."""

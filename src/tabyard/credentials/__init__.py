"""A sealed, write-only store of logins."""

"""Types credentials into pages, and keeps them out of everything that is read back."""

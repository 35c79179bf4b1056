"""Keeps Chrome's own prompts from blocking a tab, and says what became of each."""

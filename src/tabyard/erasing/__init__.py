"""Erases sessions and projects with all that they left, on request or once their retention has passed."""

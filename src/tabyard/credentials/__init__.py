"""Logins that agents use and never see."""
